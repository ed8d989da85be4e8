from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG, chain

STATEMENTS = {
    "create": "create table desk.totals (town text, total numeric(8, 2))",
    "load": "insert into desk.totals (town, total) select d.town, sum(d.owed) from marts.debts d group by 1",
    "make_scratch": "create table desk.scratch as select id from raw.members",
    "drop_scratch": "drop table desk.scratch",
}

with DAG("desk", schedule=None):
    chain(*(SQLExecuteQueryOperator(task_id=name, conn_id="library", sql=sql) for name, sql in STATEMENTS.items()))
