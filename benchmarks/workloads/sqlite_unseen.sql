CREATE TABLE author (handle TEXT PRIMARY KEY, posts INTEGER, active INTEGER);
CREATE TABLE post (number INTEGER PRIMARY KEY, author TEXT, title TEXT, score REAL, day INTEGER);
CREATE INDEX by_author ON post (author, day);

INSERT INTO author VALUES ('user$n', 0, $n % 3 > 0);
INSERT INTO post VALUES ($n, 'user$n', 'On the number $n', $n / 7.0, $n % 365), ($n + 100000, 'guest', 'Reply $n', 0, $n);
UPDATE author SET posts = posts + 1, active = 1 WHERE handle IN ('user$n', 'user1');
SELECT upper(title), score FROM post WHERE author = 'user$n' AND title LIKE 'On%' ORDER BY day;
SELECT a.handle, max(p.score) FROM author a LEFT JOIN post p ON p.author = a.handle WHERE a.handle = 'user$n' AND a.active GROUP BY a.handle;
SELECT count(*) FROM post WHERE number > $n - 3 AND number <= $n AND EXISTS (SELECT 1 FROM author WHERE handle = post.author);
