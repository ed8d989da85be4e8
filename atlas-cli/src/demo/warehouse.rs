//! The demo's own events: the nights of a small Hive warehouse.

use atlas_model::build::{Context, Description, Job, Path, hive};
use atlas_model::{Error, Notification};

const NIGHTS: i64 = 30;
const FIRST_NIGHT_MS: i64 = 1_767_225_600_000;
const DAY_MS: i64 = 86_400_000;

pub fn history() -> Result<Vec<Notification>, Error> {
    let mut history = Vec::new();
    for night in 1..=NIGHTS {
        let context = Context::new("primary", "etl", "worker-1", FIRST_NIGHT_MS + night * DAY_MS);
        for step in work_of(night) {
            history.extend(step.notifications(&context)?);
        }
    }
    Ok(history)
}

/// Load, summarise through a staging table, and tidy up.
fn work_of(night: i64) -> Vec<Description> {
    let table = |name: &str, columns: &[(&str, &str)]| {
        hive::Table::new(format!("sales.{name}")).with_owner("etl").with_columns(columns.iter().copied())
    };
    let orders = table("orders", &[("id", "bigint"), ("customer_id", "bigint"), ("total", "decimal(12,2)")])
        .with_comment("Commandes, 注文");
    let customers = table("customers", &[("id", "bigint"), ("country", "string")]);
    let figures = [("country", "string"), ("revenue", "decimal(18,2)")];
    let revenue = table("revenue", &figures).with_comment(format!("By country, as of week {}", night / 7 + 1));
    let staged = table(&format!("staged_{night}"), &figures);
    let snapshot_name = format!("snapshot_{night}");
    let summarise = hive::Query::new("insert overwrite table revenue select country, sum(total) from orders join ...")
        .with_write_type("INSERT_OVERWRITE")
        .with_inputs([&orders, &customers])
        .with_outputs([&revenue])
        .with_columns([
            ("sales.revenue.country", ["sales.customers.country"]),
            ("sales.revenue.revenue", ["sales.orders.total"]),
        ]);
    vec![
        Job::new("load_orders").with_inputs([Path::new("s3a://shop/orders")]).with_outputs([&orders]).into(),
        customers.clone().into(),
        summarise.into(),
        staged.clone().into(),
        staged.rename(&snapshot_name),
        table(&snapshot_name, &[]).drop(),
    ]
}
