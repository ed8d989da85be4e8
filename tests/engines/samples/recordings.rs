//! What real dbt and Airflow sent, and the small OpenLineage inputs that used to go wrong.

use atlas_server::Server;

use crate::support::catalog::Catalog;
use crate::support::openlineage::ALIASES;
use crate::support::shared;
use crate::support::site::Site;

const IN_ORDER: [&str; 6] =
    ["dbt-no-catalog", "dbt", "dbt-structured", "dbt-second-stale-catalog", "dbt-second", "airflow"];

pub fn emit_dbt_and_airflow(site: &Site) {
    for name in IN_ORDER {
        site.run(&format!("emit --wait 120 {}", shared(&format!("samples/openlineage/{name}.jsonl")).display()))
            .exits(0);
    }
}

#[track_caller]
pub fn assert_dbt_and_airflow(catalog: &Catalog) {
    let short = |lines: Vec<String>| {
        let own = lines.into_iter().filter(|it| it.contains("pyshop."));
        own.map(|it| it.replace("pyshop.", "").replace("analytics.", "").replace("@localhost:24032", ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        short(catalog.names("rdbms_table")).join(" "),
        "countries dim_customers fct_orders orders_history stg_customers stg_orders stg_payments raw.customers raw.orders \
         raw.payments reports.emails reports.orders_20260105 reports.revenue_by_country reports.top"
    );
    let entity = |type_name, name: &str| catalog.entity(type_name, &format!("pyshop.{name}@localhost:24032"));
    let columns = short(catalog.names("rdbms_column"));
    let of = |table: &str| columns.iter().filter_map(|it| it.strip_prefix(table)).collect::<Vec<_>>().join(" ");
    assert_eq!(of("dim_customers."), "country customer_id customer_name email lifetime_value");
    assert_eq!(of("reports.revenue_by_country."), "country day revenue");
    assert_eq!(entity("rdbms_column", "analytics.countries.country")["attributes"]["name"], "country");
    assert_eq!(entity("rdbms_column", "raw.customers.id")["attributes"]["data_type"], "integer");

    let flows = short(catalog.flows("Process"));
    let into =
        |output: &str| flows.iter().filter_map(|it| it.strip_suffix(&format!(" > {output}"))).collect::<Vec<_>>();
    assert_eq!(into("fct_orders"), ["stg_orders stg_payments"]);
    assert_eq!(into("dim_customers"), ["countries stg_customers"]);
    assert_eq!(into("reports.revenue_by_country.revenue"), ["fct_orders.net_amount"]);
    assert_eq!(into("dim_customers.lifetime_value"), [""; 0]);

    let table = entity("rdbms_table", "analytics.dim_customers");
    assert_eq!(
        [
            &table["attributes"]["owner"],
            &table["attributes"]["type"],
            &table["labels"].to_string().contains("gold").into()
        ],
        [&"analytics-team".into(), &"TABLE".into(), &serde_json::Value::from(true)]
    );
    let position = |name| {
        entity("rdbms_column", &format!("analytics.dim_customers.{name}"))["customAttributes"]["position"].take()
    };
    assert_eq!(["customer_id", "customer_name", "email", "lifetime_value"].map(position), ["0", "1", "2", "5"]);
    let model = catalog
        .entity("Process", "pydbt/model.pyshop.dim_customers:pyshop.analytics.dim_customers@localhost:24032@primary");
    let results = ["exposures", "test_not_null_dim_customers_email"].map(|key| &model["customAttributes"][key]);
    assert_eq!(results, ["revenue_dashboard", "failed"]);
}

#[test]
#[ignore = "needs ../shared"]
fn dbt_and_airflow_leave_a_true_catalog() {
    let server = Server::start().unwrap();
    emit_dbt_and_airflow(&Site::of(&server));
    assert_dbt_and_airflow(&Catalog::of(&server));
}

#[test]
#[ignore = "needs ../shared"]
fn each_small_input_gives_its_right_result() {
    let server = Server::start().unwrap();
    for name in
        ["catalogs-merge", "column-types", "trino-inputs", "short-lineage-name", "job-event", "append-deletes-columns"]
    {
        Site::of(&server)
            .with(ALIASES, "trino://pubtrino:8080/hive=hive://")
            .run(&format!("emit --wait 120 {}", shared(&format!("samples/faults/{name}.jsonl")).display()))
            .exits(0);
    }
    let catalog = Catalog::of(&server);
    assert_eq!(catalog.linked(&catalog.entity("rdbms_table", "shop.public.orders@db1:5432"), "columns").len(), 4);
    assert!(catalog.names("rdbms_table").contains(&"prod.pubshop.ledger@unity-catalog".into()));
    let types = ["tags", "at", "raw"]
        .map(|it| catalog.entity("hive_column", &format!("pubkind.events.{it}"))["attributes"]["type"].take());
    assert_eq!(types, ["array<string>", "timestamp", "binary"]);
    assert_eq!(catalog.flows("hive_process")[1..], ["pubmix.north > pubmix.total", "pubmix.south > pubmix.total"]);
    for flow in
        ["file:/pub/a > file:/pub/b", "shop.public.members.email@pubpg:5432 > shop.public.mailing.email@pubpg:5432"]
    {
        assert!(catalog.flows("Process").contains(&flow.into()), "{flow}");
    }
}
