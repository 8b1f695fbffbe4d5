CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, balance REAL, since TEXT);
CREATE TABLE purchase (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL, day TEXT);
CREATE INDEX by_customer ON purchase (customer);
WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 600) INSERT INTO customer SELECT n, 'name ' || n, n * 1.5, date('2020-01-01', n || ' days') FROM s;

BEGIN;
INSERT INTO purchase (customer, item, price, day) VALUES ($n, 'item $n', $n.25, '2024-01-01');
UPDATE customer SET balance = balance - $n.25 WHERE id = $n;
SELECT name, balance FROM customer WHERE id = $n;
SELECT c.name, count(*), sum(p.price) FROM customer c JOIN purchase p ON p.customer = c.id WHERE c.id BETWEEN $n - 5 AND $n GROUP BY c.name ORDER BY 3 DESC LIMIT 3;
DELETE FROM purchase WHERE id = $n - 50;
COMMIT;
