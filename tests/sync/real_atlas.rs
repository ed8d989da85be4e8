//! Sync and expiry on a real Atlas, also from a real Hive 3.

use super::{expire, metastore, repairs};
use crate::support::atlas::Atlas;
use crate::support::catalog::Catalog;

#[test]
#[ignore = "needs ../shared"]
fn a_real_atlas_comes_to_match_its_sources() {
    let atlas = Atlas::running();
    let catalog = Catalog(atlas.client());
    repairs::assert_every_damage_is_repaired(|| atlas.site(), &catalog, "sales");
    repairs::assert_keys_and_views_are_synced(|| atlas.site(), &catalog);
    expire::assert_only_old_and_ungoverned_ones_expire(&atlas.site(), &catalog);
    metastore::assert_a_damaged_catalog_comes_to_match_the_metastore(atlas.site(), &catalog);
}
