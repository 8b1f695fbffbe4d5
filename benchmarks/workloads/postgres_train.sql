CREATE TEMP TABLE customer (id int PRIMARY KEY, name text, balance numeric, since date);
CREATE TEMP TABLE purchase (id serial PRIMARY KEY, customer int, item text, price numeric, at timestamp);
CREATE INDEX ON purchase (customer);
INSERT INTO customer SELECT n, 'name ' || n, n * 1.5, date '2020-01-01' + n FROM generate_series(1, 300) n;

BEGIN;
INSERT INTO purchase (customer, item, price, at) VALUES ($n, 'item $n', $n.25, now());
UPDATE customer SET balance = balance - $n.25 WHERE id = $n;
SELECT name, balance FROM customer WHERE id = $n;
SELECT c.name, count(*), sum(p.price) FROM customer c JOIN purchase p ON p.customer = c.id WHERE c.id BETWEEN $n - 5 AND $n GROUP BY c.name ORDER BY 3 DESC LIMIT 3;
DELETE FROM purchase WHERE id = $n - 50;
COMMIT;
