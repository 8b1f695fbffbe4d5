CREATE TEMP TABLE author (handle varchar(20) PRIMARY KEY, posts bigint, active boolean);
CREATE TEMP TABLE post (number bigint PRIMARY KEY, author varchar(20), title text, score float8, day date);
CREATE INDEX ON post (author, day);
INSERT INTO author SELECT 'user' || n, 0, n % 3 > 0 FROM generate_series(1, 200) n;

INSERT INTO post VALUES ($n, 'user$n', 'On the number $n', $n / 7.0, current_date), ($n + 1000, 'user1', 'Reply $n', 0, current_date);
UPDATE author SET posts = posts + 1, active = true WHERE handle IN ('user$n', 'user1');
SELECT upper(title), score FROM post WHERE author = 'user$n' AND title LIKE 'On%' ORDER BY day;
SELECT a.handle, max(p.score) FROM author a LEFT JOIN post p ON p.author = a.handle WHERE a.handle = 'user$n' AND a.active GROUP BY a.handle;
SELECT count(*) FROM post WHERE number > $n - 3 AND number <= $n AND EXISTS (SELECT 1 FROM author WHERE handle = post.author);
