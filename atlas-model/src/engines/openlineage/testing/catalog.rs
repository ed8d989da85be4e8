//! As much of Atlas as the mapper's messages need, in its strictest mode.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

const SHOWN_TYPES: [&str; 7] =
    ["hive_table", "rdbms_table", "kafka_topic", "hdfs_path", "DataSet", "aws_s3_v2_directory", "aws_s3_v2_object"];

#[derive(Default)]
pub(crate) struct Catalog {
    /// Each by its place here, with the deleted ones.
    entities: Vec<Entity>,
    live: BTreeMap<(String, String), usize>,
    pub message_bytes: usize,
}

#[derive(Default)]
struct Entity {
    type_name: String,
    name: String,
    is_deleted: bool,
    links: BTreeMap<String, Vec<usize>>,
}

fn key(entity: &Value) -> (String, String) {
    let name = entity["attributes"]["qualifiedName"].as_str().or(entity["uniqueAttributes"]["qualifiedName"].as_str());
    (entity["typeName"].as_str().unwrap().into(), name.unwrap().into())
}

fn references(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn links(entity: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entity["relationshipAttributes"].as_object().into_iter().flatten()
}

impl Catalog {
    pub(crate) fn apply(&mut self, message: &Value) {
        self.message_bytes += message.to_string().len();
        match message["type"].as_str().unwrap() {
            "ENTITY_CREATE_V2" => self.write(&message["entities"]),
            "ENTITY_DELETE_V2" => {
                for id in references(&message["entities"]) {
                    if let Some(place) = self.live.get(&key(id)) {
                        self.delete(*place);
                    }
                }
            }
            _ => self.rename(&key(&message["entityId"]), key(&message["entity"]["entity"])),
        }
    }

    fn write(&mut self, list: &Value) {
        let top = references(&list["entities"]);
        let named = top.iter().flat_map(links).flat_map(|(_, value)| references(value));
        let named: BTreeSet<_> = named.filter_map(|reference| reference["guid"].as_str()).collect();
        let referred = list["referredEntities"].as_object().into_iter().flatten();
        let referred = referred.filter(|(guid, _)| named.contains(guid.as_str())).map(|(_, entity)| entity);
        let all: Vec<_> = top.iter().chain(referred).collect();
        let places: BTreeMap<_, _> =
            all.iter().map(|it| (it["guid"].as_str().unwrap(), self.find_or_add(key(it)))).collect();
        for entity in &all {
            let place = places[entity["guid"].as_str().unwrap()];
            for (attribute, value) in links(entity) {
                let mut find = |reference: &Value| match reference["guid"].as_str() {
                    Some(guid) => *places.get(guid).expect("only a referred entity reaches it"),
                    None => self.find_or_add(key(reference)),
                };
                let linked: Vec<_> = references(value).iter().map(&mut find).collect();
                if attribute == "columns" {
                    self.set_columns(place, &linked);
                } else {
                    self.entities[place].links.insert(attribute.clone(), linked);
                }
            }
        }
    }

    fn set_columns(&mut self, table: usize, columns: &[usize]) {
        self.columns(table).into_iter().filter(|old| !columns.contains(old)).for_each(|old| self.delete(old));
        columns.iter().for_each(|column| drop(self.entities[*column].links.insert("table".into(), vec![table])));
    }

    fn find_or_add(&mut self, (type_name, name): (String, String)) -> usize {
        *self.live.entry((type_name.clone(), name.clone())).or_insert_with(|| {
            self.entities.push(Entity { type_name, name, ..Entity::default() });
            self.entities.len() - 1
        })
    }

    /// Atlas discards a rename of what is not there, and one to a name in use.
    fn rename(&mut self, old: &(String, String), new: (String, String)) {
        if !self.live.contains_key(&new)
            && let Some(place) = self.live.remove(old)
        {
            self.entities[place].name.clone_from(&new.1);
            self.live.insert(new, place);
        }
    }

    fn delete(&mut self, place: usize) {
        let entity = &mut self.entities[place];
        entity.is_deleted = true;
        self.live.remove(&(entity.type_name.clone(), entity.name.clone()));
        let is_owned = |other: &usize| self.entities[*other].links.get("table") == Some(&vec![place]);
        let owned: Vec<_> = self.live.values().copied().filter(is_owned).collect();
        owned.into_iter().for_each(|other| self.delete(other));
    }

    fn columns(&self, table: usize) -> Vec<usize> {
        let is_its = |it: &Entity| it.type_name.ends_with("_column") && it.links.get("table") == Some(&vec![table]);
        self.live.values().copied().filter(|place| is_its(&self.entities[*place])).collect()
    }

    /// Without the site's namespace, or the host of the usual database.
    fn short_name(&self, place: usize) -> String {
        self.entities[place].name.replace("@primary", "").replace("@pg:5432", "")
    }

    /// With the deleted ones.
    pub(crate) fn count(&self) -> usize {
        self.entities.len()
    }

    pub(crate) fn deleted_tables(&self) -> Vec<String> {
        let is_wanted =
            |place: &usize| self.entities[*place].is_deleted && self.entities[*place].type_name == "hive_table";
        (0..self.entities.len()).filter(is_wanted).map(|place| self.short_name(place)).collect()
    }

    /// Each as `name(column column)`.
    pub(crate) fn datasets(&self) -> Vec<String> {
        let shown = self.live.iter().filter(|((type_name, _), _)| SHOWN_TYPES.contains(&type_name.as_str()));
        let describe = |place: usize| {
            let own_name =
                |column| self.short_name(column).split('@').next().unwrap().rsplit('.').next().unwrap().into();
            let columns: BTreeSet<String> = self.columns(place).into_iter().map(own_name).collect();
            format!("{}({})", self.short_name(place), Vec::from_iter(columns).join(" ")).replace("()", "")
        };
        Vec::from_iter(shown.map(|(_, place)| describe(*place)).collect::<BTreeSet<_>>())
    }

    /// Each pair of live datasets or columns that a live process links, as `input > output`.
    pub(crate) fn flows(&self) -> Vec<String> {
        let mut flows = BTreeSet::new();
        for process in self.live.values().map(|place| &self.entities[*place]) {
            let side =
                |name| process.links.get(name).into_iter().flatten().filter(|it| !self.entities[**it].is_deleted);
            for (input, output) in side("inputs").flat_map(|input| side("outputs").map(move |output| (input, output))) {
                flows.insert(format!("{} > {}", self.short_name(*input), self.short_name(*output)));
            }
        }
        Vec::from_iter(flows)
    }
}
