//! The login that `sasl.jaas.config` or `atlas.jaas.KafkaClient.*` describes.

use atlas_kerberos::Credentials;
use dns_lookup::{AddrInfoHints, getaddrinfo};

use super::jaas;
use super::secrets::reveal;
use crate::Error;
use crate::config::{Setting, Values, keys};

pub struct LoginModule<'a> {
    values: &'a Values,
    /// Empty if there is none.
    pub class: String,
    /// Each with the setting that it is from.
    options: Vec<(String, String, &'a Setting)>,
    has_ticket_section: bool,
}

impl<'a> LoginModule<'a> {
    pub fn read(values: &'a Values) -> Result<Self, Error> {
        if let Some(inline) = values.get(keys::SASL_JAAS_CONFIG) {
            let (class, options) = jaas::parse(&inline.last_text()).map_err(|why| inline.error(why))?;
            let options = options.into_iter().map(|(name, value)| (name, value, inline)).collect();
            return Ok(Self { values, class, options, has_ticket_section: false });
        }
        let class_of = |key| values.get(key).map(Setting::last_text);
        let has_ticket_section = class_of(keys::TICKET_JAAS_MODULE).is_some();
        let (module, options) = match has_ticket_section && class_of(keys::JAAS_MODULE).is_none() {
            true => (keys::TICKET_JAAS_MODULE, keys::TICKET_JAAS_OPTIONS),
            false => (keys::JAAS_MODULE, keys::JAAS_OPTIONS),
        };
        let options = values.under(options.name).map(|(name, it)| (name.into(), it.last_text(), it)).collect();
        Ok(Self { values, class: class_of(module).unwrap_or_default(), options, has_ticket_section })
    }

    /// As it is written, unless it is empty.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.find(name).map(|(_, value, _)| value.as_str())
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>, Error> {
        let alias = format!("{}{name}", keys::JAAS_OPTIONS);
        self.find(name)
            .map(|(_, value, setting)| reveal(self.values, value, &[&alias]).map_err(|why| setting.error(why)))
            .transpose()
    }

    /// Those whose names start so, without that start.
    pub fn options_under(&self, start: &'static str) -> impl Iterator<Item = (&str, &str)> {
        self.options.iter().filter_map(move |(name, value, _)| Some((name.strip_prefix(start)?, value.as_str())))
    }

    /// It may ask the DNS for this host's name.
    pub fn kerberos(&self) -> Credentials {
        let text = |name| self.option(name).unwrap_or_default().trim().trim_matches('"');
        let keytab =
            Some(text("keyTab")).filter(|path| !path.is_empty() && !text("useKeyTab").eq_ignore_ascii_case("false"));
        let cache = self.values.named(&format!("{}ticketCache", keys::TICKET_JAAS_OPTIONS)).map(Setting::last_text);
        Credentials {
            principal: match text("principal").split_once("/_HOST") {
                Some((service, realm)) => format!("{service}/{}{realm}", full_host_name()),
                None => text("principal").into(),
            },
            keytab: keytab.map(|path| self.values.path(path).to_string_lossy().into()).unwrap_or_default(),
            cache: cache.unwrap_or(text("ticketCache").into()),
            may_use_cache: self.has_ticket_section || text("useTicketCache").eq_ignore_ascii_case("true"),
        }
    }

    fn find(&self, name: &str) -> Option<&(String, String, &'a Setting)> {
        self.options.iter().rfind(|(own, value, _)| own.eq_ignore_ascii_case(name) && !value.is_empty())
    }
}

/// As `hostname -f`, in lower case, which is what Hadoop puts for `_HOST`.
fn full_host_name() -> String {
    let short = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let hints = AddrInfoHints { flags: nix::libc::AI_CANONNAME, ..AddrInfoHints::default() };
    let full = getaddrinfo(Some(&short), None, Some(hints)).ok().and_then(|mut found| found.next()?.ok()?.canonname);
    full.unwrap_or(short).to_lowercase()
}
