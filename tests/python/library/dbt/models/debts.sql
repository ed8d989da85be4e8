{{ config(materialized='table', tags=['finance']) }}
select r.id, r.name, b.town, f.owed
from {{ ref('readers') }} r
join {{ ref('branches') }} b on b.code = r.branch
left join {{ ref('fines') }} f on f.member_id = r.id
