CREATE DATABASE shop COMMENT 'the shop' WITH DBPROPERTIES ('team' = 'sales')
CREATE TABLE shop.customers (id int COMMENT 'key', name string) COMMENT 'who buys'
CREATE EXTERNAL TABLE shop.orders (id int, customer int, total double) PARTITIONED BY (day string) LOCATION '/orders'
INSERT INTO shop.customers VALUES (1, 'a')
LOAD DATA LOCAL INPATH '$DIR/rows' INTO TABLE shop.orders PARTITION (day = '1')
CREATE TABLE shop.staged AS SELECT upper(c.name) AS who, sum(o.total) AS amount FROM shop.customers c JOIN shop.orders o ON c.id = o.customer GROUP BY c.name
ALTER TABLE shop.staged RENAME TO shop.revenue
ALTER TABLE shop.revenue CHANGE amount total double
ALTER TABLE shop.revenue ADD COLUMNS (note string)
CREATE VIEW shop.names AS SELECT name FROM shop.customers
ALTER VIEW shop.names AS SELECT id, name FROM shop.customers
CREATE TABLE shop.copies (name string)
INSERT INTO shop.copies SELECT name FROM shop.names
INSERT OVERWRITE DIRECTORY '/out' SELECT who FROM shop.revenue
EXPORT TABLE shop.copies TO '/exported'
IMPORT TABLE shop.imported FROM '/exported'
CREATE TABLE shop.accounts (id int, name string) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')
INSERT INTO shop.accounts SELECT id, name FROM shop.customers
CREATE MATERIALIZED VIEW shop.kept AS SELECT name FROM shop.accounts
CREATE VIEW shop.gone AS SELECT id FROM shop.customers
DROP VIEW shop.gone
CREATE TABLE shop.wide ($COLUMNS)
CREATE TABLE shop.wider ($COLUMNS)
INSERT INTO shop.wider (c0) SELECT c0 FROM shop.wide
INSERT INTO shop.wider (c0) SELECT c0 FROM shop.wide
