CREATE DATABASE race
CREATE EXTERNAL TABLE race.grown (name string)
CREATE EXTERNAL TABLE race.dropped (name string)
CREATE EXTERNAL TABLE race.dst (name string)
SET hive.exec.post.hooks=
CREATE EXTERNAL TABLE race.unseen (name string)
SET hive.exec.post.hooks=$HOOKS
MEANWHILE ALTER TABLE race.grown ADD COLUMNS (ssn string)
INSERT INTO race.dst SELECT name FROM race.grown
MEANWHILE ALTER TABLE race.unseen ADD COLUMNS (ssn string)
INSERT INTO race.dst SELECT name FROM race.unseen
MEANWHILE DROP TABLE race.dropped
INSERT INTO race.dst SELECT name FROM race.dropped
CREATE VIEW IF NOT EXISTS race.seen AS SELECT `name` FROM `race`.`dst`
DROP TABLE IF EXISTS race.seen
DROP VIEW IF EXISTS race.unseen
