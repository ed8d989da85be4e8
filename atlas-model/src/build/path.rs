//! Folders in file systems and object stores.

use super::builder;
use super::graph::{Build, Graph, malformed, named};
use crate::location::Location;
use crate::{Entity, Error, ObjectId};

/// Each level is an entity with the whole path in its name.
const MAX_LEVELS: usize = 100;
/// S3 has no folders, so only its name tells a file.
const FILE_ENDINGS: &str =
    "avro bz2 csv gz json jsonl log ndjson orc parquet pdf pkl snappy tsv txt xls xlsx xml zip zst";

builder! {
    /// A folder or a file, by its URI: `hdfs://`, `s3a://`, `s3://`, `abfs://`, `abfss://`, `gs://`,
    /// `ofs://`, `o3fs://`, or any other, such as `file:`. In an object store each level becomes an entity.
    /// In S3, a name with a usual ending, such as `.csv`, is a file unless a `/` follows it.
    Path(uri as Location)
}

/// How a level in an object store is linked to the one above it.
struct ParentLink {
    attribute: &'static str,
    relationship: &'static str,
}

const S3_PARENT: ParentLink = ParentLink { attribute: "container", relationship: "aws_s3_v2_container_contained" };
const GOOGLE_PARENT: ParentLink = ParentLink { attribute: "parent", relationship: "gcp_storage_parent_children" };
const AZURE_PARENT: ParentLink = ParentLink { attribute: "parent", relationship: "adls_gen2_parent_children" };
const OZONE_PARENT: ParentLink = ParentLink { attribute: "parent", relationship: "ozone_parent_children" };

struct Uri<'a> {
    scheme: String,
    authority: &'a str,
    levels: Vec<&'a str>,
    is_file: bool,
}

impl<'a> Uri<'a> {
    /// As Hadoop does: no doubled or trailing slash, and no `.` or `..`.
    fn parse(location: &'a Location) -> Option<Self> {
        let authority = location.host();
        let path = location.path();
        let mut scheme = location.scheme();
        if scheme.is_empty() && authority.is_empty() && !path.is_empty() {
            scheme = "file".into();
        }
        let mut levels = Vec::new();
        for level in path.split('/') {
            match level {
                "" | "." => {}
                ".." => {
                    levels.pop();
                }
                _ => levels.push(level),
            }
        }
        if scheme.is_empty() || location.is_jdbc() || levels.len() > MAX_LEVELS {
            return None;
        }
        Some(Self { scheme, authority, levels, is_file: has_file_ending(path) })
    }

    /// `scheme://authority`, in lower case.
    fn bucket(&self) -> String {
        format!("{}://{}", self.scheme, self.authority).to_lowercase()
    }

    fn path(&self) -> String {
        format!("/{}", self.levels.join("/"))
    }

    /// The last level's entity. Its parents are added to the graph.
    fn entity(&self, graph: &mut Graph<'_>, malformed: impl Fn() -> Error) -> Result<Entity, Error> {
        match self.scheme.as_str() {
            "s3" | "s3a" | "gs" | "abfs" | "abfss" | "ofs" | "o3fs" if self.authority.is_empty() => Err(malformed()),
            "s3" | "s3a" => self.in_s3(graph),
            "gs" => self.in_google_storage(graph),
            "abfs" | "abfss" => {
                let (container, host) = self.authority.split_once('@').ok_or_else(malformed)?;
                self.in_azure(graph, container, host)
            }
            // `ofs://service/volume/bucket/key`.
            "ofs" => match &self.levels[..] {
                [] => Err(malformed()),
                [volume] => Ok(self.ozone_volume(graph, volume)),
                [volume, bucket, keys @ ..] => {
                    let start = format!("ofs://{}/{volume}/{bucket}", self.authority);
                    self.in_ozone(graph, volume, bucket, &start, keys)
                }
            },
            // `o3fs://bucket.volume.service/key`.
            "o3fs" => {
                let mut parts = self.authority.split('.');
                let bucket = parts.next().unwrap_or_default();
                let volume = parts.next().ok_or_else(malformed)?;
                let start = format!("o3fs://{}", self.authority);
                self.in_ozone(graph, volume, bucket, &start, &self.levels)
            }
            _ => Ok(self.in_file_system(graph)),
        }
    }

    fn in_s3(&self, graph: &mut Graph<'_>) -> Result<Entity, Error> {
        let namespace = &graph.context.namespace;
        let bucket = self.bucket();
        let root = named("aws_s3_v2_bucket", graph.qualify(&bucket), self.authority);
        add_levels(graph, root, &self.levels, S3_PARENT, |path, name| {
            let is_last = path.matches('/').count() == self.levels.len();
            if self.is_file && is_last {
                return named("aws_s3_v2_object", format!("{bucket}{path}@{namespace}"), name);
            }
            named("aws_s3_v2_directory", format!("{bucket}{path}/@{namespace}"), name)
                .with_attribute("objectPrefix", format!("{path}/"))
        })
    }

    fn in_google_storage(&self, graph: &mut Graph<'_>) -> Result<Entity, Error> {
        let namespace = &graph.context.namespace;
        let bucket = self.bucket();
        let root = named("gcp_storage_bucket", graph.qualify(&bucket), self.authority);
        add_levels(graph, root, &self.levels, GOOGLE_PARENT, |path, name| {
            let parent = &path[..path.len() - name.len()];
            named("gcp_storage_virtual_directory", format!("{bucket}{path}/@{namespace}"), name)
                .with_attribute("objectPrefix", parent)
        })
    }

    fn in_azure(&self, graph: &mut Graph<'_>, container: &str, host: &str) -> Result<Entity, Error> {
        let namespace = &graph.context.namespace;
        let account = host.split(".dfs.core.windows.net").next().unwrap_or(host);
        let account_uri = format!("{}://{account}", self.scheme).to_lowercase();
        let account_id = graph.add(named("adls_gen2_account", graph.qualify(account_uri), account))?;
        let start = format!("{}://{container}@{account}", self.scheme).to_lowercase();
        // Atlas's hook gives the account for a URI with no folder, but that is no data set.
        let root = named("adls_gen2_container", graph.qualify(&start), container);
        let root = root.with_link("account", &account_id, "adls_gen2_account_containers");
        add_levels(graph, root, &self.levels, AZURE_PARENT, |path, name| {
            named("adls_gen2_directory", format!("{start}{path}@{namespace}"), name)
        })
    }

    fn ozone_volume(&self, graph: &Graph<'_>, volume: &str) -> Entity {
        named("ozone_volume", graph.qualify(format!("{}://{volume}", self.scheme)), volume)
    }

    /// `start` is the URI up to the keys.
    fn in_ozone(
        &self,
        graph: &mut Graph<'_>,
        volume: &str,
        bucket: &str,
        start: &str,
        keys: &[&str],
    ) -> Result<Entity, Error> {
        let namespace = &graph.context.namespace;
        let volume_id = graph.add(self.ozone_volume(graph, volume))?;
        let root = named("ozone_bucket", graph.qualify(format!("{}://{volume}.{bucket}", self.scheme)), bucket);
        let root = root.with_link("volume", &volume_id, "ozone_volume_buckets");
        add_levels(graph, root, keys, OZONE_PARENT, |path, name| {
            named("ozone_key", format!("{start}{path}@{namespace}"), name)
        })
    }

    fn in_file_system(&self, graph: &Graph<'_>) -> Entity {
        let Self { scheme, authority, .. } = self;
        let path = self.path();
        let uri =
            if authority.is_empty() { format!("{scheme}:{path}") } else { format!("{scheme}://{authority}{path}") };
        let name = if uri.starts_with("hdfs://") { graph.qualify(&uri) } else { uri.to_lowercase() };
        named("hdfs_path", name, &path)
            .with_attribute("path", uri)
            .with_attribute("clusterName", &graph.context.namespace)
    }
}

fn has_file_ending(path: &str) -> bool {
    let Some((_, ending)) = path.rsplit_once('.') else { return false };
    FILE_ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending))
}

/// Makes an entity for each level under `root`, adds all but the last to the graph, and returns the last. `make` gets a
/// level's path from the root, and its name.
fn add_levels(
    graph: &mut Graph<'_>,
    root: Entity,
    levels: &[&str],
    link: ParentLink,
    make: impl Fn(&str, &str) -> Entity,
) -> Result<Entity, Error> {
    let mut path = String::new();
    let mut last = root;
    for level in levels {
        path.extend(["/", level]);
        let parent = graph.add(last)?;
        last = make(&path, level).with_link(link.attribute, &parent, link.relationship);
    }
    Ok(last)
}

impl Path {
    /// A folder, even if its name is like a file's. Atlas's Hive hook knows only folders.
    pub(crate) fn folder(uri: &Location) -> Self {
        Self { uri: uri.with_path(&format!("{}/", uri.path())), ..Self::default() }
    }

    /// Whether it can be built.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.entity(&mut Graph::new(&super::Context::new("", "", "", 0))).is_ok()
    }

    fn entity(&self, graph: &mut Graph<'_>) -> Result<Entity, Error> {
        let wanted = "a whole URI of up to 100 levels, such as hdfs://host/dir or s3a://bucket/dir";
        let malformed = || malformed(&self.uri.to_string(), wanted);
        let uri = Uri::parse(&self.uri).ok_or_else(malformed)?;
        Ok(uri.entity(graph, malformed)?.with_extras(&self.extras))
    }

    /// As Atlas's Hive hook does with `aws_s3.atlas.model.version=v1`: one entity for the whole path, in lower case.
    pub(crate) fn build_with_s3_v1_types(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let uri = match Uri::parse(&self.uri) {
            Some(uri) if matches!(uri.scheme.as_str(), "s3" | "s3a") => uri,
            _ => return self.build(graph),
        };
        let root = uri.bucket();
        let path = uri.path().to_lowercase();
        let bucket = graph.add(named("aws_s3_bucket", graph.qualify(&root), uri.authority))?;
        let folder =
            named("aws_s3_pseudo_dir", graph.qualify(root + &path), &path).with_attribute("objectPrefix", &path);
        graph.add(folder.with_link("bucket", &bucket, "aws_s3_bucket_aws_s3_pseudo_dirs"))
    }

    pub(super) fn add_as_location_of(&self, database: &ObjectId, graph: &mut Graph<'_>) -> Result<(), Error> {
        let mut path = self.entity(graph)?;
        // Only these types have the link.
        if path.type_name == "hdfs_path" || path.type_name.ends_with("_directory") {
            path = path.with_link("hiveDb", database, "hive_db_location");
        }
        let id = graph.add(path)?;
        graph.put_on_top(&id);
        Ok(())
    }
}

impl Build for Path {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let entity = self.entity(graph)?;
        graph.add(entity)
    }
}
