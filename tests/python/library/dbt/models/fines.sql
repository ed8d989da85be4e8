{{ config(materialized='ephemeral') }}
select member_id, sum(fine) as owed from {{ source('raw', 'loans') }} group by member_id
