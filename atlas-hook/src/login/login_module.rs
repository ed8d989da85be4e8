//! The login that `sasl.jaas.config` or `atlas.jaas.KafkaClient.*` describes.

use atlas_kerberos::Credentials;
use dns_lookup::{AddrInfoHints, getaddrinfo};

use super::jaas::{self, JaasEntry};
use super::secrets::reveal;
use crate::Error;
use crate::config::{Setting, Values, keys};

pub struct LoginModule<'a> {
    values: &'a Values,
    /// Empty if there is none.
    pub class: String,
    options: Vec<ModuleOption<'a>>,
    has_ticket_section: bool,
}

struct ModuleOption<'a> {
    name: String,
    value: String,
    /// The setting that it is from.
    setting: &'a Setting,
}

impl<'a> LoginModule<'a> {
    pub fn read(values: &'a Values) -> Result<Self, Error> {
        if let Some(inline) = values.get(keys::SASL_JAAS_CONFIG) {
            let JaasEntry { class, options } = jaas::parse(&inline.last_text()).map_err(|why| inline.error(why))?;
            let options =
                options.into_iter().map(|(name, value)| ModuleOption { name, value, setting: inline }).collect();
            return Ok(Self { values, class, options, has_ticket_section: false });
        }
        let class_of = |key| values.get(key).map(Setting::last_text);
        let has_ticket_section = class_of(keys::TICKET_JAAS_MODULE).is_some();
        let has_only_ticket_section = has_ticket_section && class_of(keys::JAAS_MODULE).is_none();
        let (module_key, options_key) = if has_only_ticket_section {
            (keys::TICKET_JAAS_MODULE, keys::TICKET_JAAS_OPTIONS)
        } else {
            (keys::JAAS_MODULE, keys::JAAS_OPTIONS)
        };
        let options = values
            .under(options_key.name)
            .map(|(name, setting)| ModuleOption { name: name.into(), value: setting.last_text(), setting })
            .collect();
        Ok(Self { values, class: class_of(module_key).unwrap_or_default(), options, has_ticket_section })
    }

    /// As it is written, unless it is empty.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.find(name).map(|option| option.value.as_str())
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>, Error> {
        let Some(option) = self.find(name) else { return Ok(None) };
        let alias = format!("{}{name}", keys::JAAS_OPTIONS);
        let secret = reveal(self.values, &option.value, &[&alias]).map_err(|why| option.setting.error(why))?;
        Ok(Some(secret))
    }

    /// The options whose names begin with `start`, each with the rest of its name.
    pub fn options_under(&self, start: &'static str) -> impl Iterator<Item = (&str, &str)> {
        self.options.iter().filter_map(move |option| Some((option.name.strip_prefix(start)?, option.value.as_str())))
    }

    /// It may ask the DNS for this host's name.
    pub fn kerberos(&self) -> Credentials {
        let text = |name| self.option(name).unwrap_or_default().trim().trim_matches('"');
        let uses_keytab = !text("keyTab").is_empty() && !text("useKeyTab").eq_ignore_ascii_case("false");
        let keytab =
            if uses_keytab { self.values.path(text("keyTab")).to_string_lossy().into() } else { String::new() };
        let cache = self.values.named(&format!("{}ticketCache", keys::TICKET_JAAS_OPTIONS)).map(Setting::last_text);
        Credentials {
            principal: match text("principal").split_once("/_HOST") {
                Some((service, realm)) => format!("{service}/{}{realm}", full_host_name()),
                None => text("principal").into(),
            },
            keytab,
            cache: cache.unwrap_or(text("ticketCache").into()),
            may_use_cache: self.has_ticket_section || text("useTicketCache").eq_ignore_ascii_case("true"),
        }
    }

    fn find(&self, name: &str) -> Option<&ModuleOption<'a>> {
        self.options.iter().rfind(|option| option.name.eq_ignore_ascii_case(name) && !option.value.is_empty())
    }
}

/// As `hostname -f`, in lower case, which is what Hadoop puts for `_HOST`.
fn full_host_name() -> String {
    let short = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let hints = AddrInfoHints { flags: nix::libc::AI_CANONNAME, ..AddrInfoHints::default() };
    let addresses = getaddrinfo(Some(&short), None, Some(hints)).ok();
    let full = addresses.and_then(|mut addresses| addresses.next()?.ok()?.canonname);
    full.unwrap_or(short).to_lowercase()
}
