{{ config(materialized='view') }}
select id, name, branch from {{ source('raw', 'members') }}
