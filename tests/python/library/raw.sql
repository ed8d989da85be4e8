create schema raw;
create table raw.members (id integer, name varchar(80), branch char(2));
create table raw.loans (id integer, member_id integer, lent_at timestamptz, fine numeric(6, 2));
insert into raw.members values (1, 'Ada', 'n1'), (2, null, 's1');
insert into raw.loans values (1, 1, now(), 0.5), (2, 1, now(), 0);
create schema desk;
