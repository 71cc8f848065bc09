use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use whip_ir::{Program, Text, Type};
use whip_providers::{Environment, net};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
const RESOURCE: &str = "OTEL_RESOURCE_ATTRIBUTES";
const INSECURE: &str = "WHIPPLESCRIPT_OTEL_ALLOW_INSECURE_HEADERS";
pub(crate) const SERVICE_NAME: &str = "service.name";

pub struct Settings {
    base: Url,
    pub(crate) headers: HeaderMap,
    pub service_name: String,
    /// Apart from the service's name.
    pub(crate) resource: Vec<(String, String)>,
    pub allowlist: Allowlist,
}

/// The fields whose values spans may carry, each with its class.
pub struct Allowlist(pub(crate) Vec<(Text, Text)>);

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("{ENDPOINT}: {0}")]
    Endpoint(#[from] net::NotHttp),
    #[error("{PROTOCOL} must be `http/json`, which is all that whip speaks")]
    Protocol,
    #[error("{0} must be `name=value` pairs, with commas between them")]
    Pairs(&'static str),
    #[error("credentials go to a collector only over HTTPS or loopback, unless {INSECURE}=1")]
    Insecure,
    #[error("the telemetry allowlist has `{0}`, where it takes `Class.field`")]
    Allowlist(String),
    #[error("the telemetry allowlist names `{0}.{1}`, which is secret or not declared")]
    Undeclared(Text, Text),
}

impl Settings {
    /// None unless an endpoint is set.
    pub fn if_wanted(environment: &Environment) -> Result<Option<Self>, SettingsError> {
        environment.text(ENDPOINT).map(|_| Self::new(environment, None)).transpose()
    }

    pub fn new(environment: &Environment, allowlist: Option<&str>) -> Result<Self, SettingsError> {
        let base = net::parse_url(environment.text(ENDPOINT).unwrap_or("http://localhost:4318"))?;
        if environment.text(PROTOCOL).is_some_and(|protocol| protocol != "http/json") {
            return Err(SettingsError::Protocol);
        }
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: Option<HeaderMap> =
            pairs(environment, HEADERS)?.into_iter().map(header).collect();
        let headers = headers.ok_or(SettingsError::Pairs(HEADERS))?;
        let has_credentials = !headers.is_empty() || base.password().is_some();
        if has_credentials
            && !net::is_confidential(&base)
            && environment.text(INSECURE) != Some("1")
        {
            return Err(SettingsError::Insecure);
        }
        let mut resource = pairs(environment, RESOURCE)?;
        let named = resource.extract_if(.., |(key, _)| key == SERVICE_NAME).last();
        let service_name = environment.text("OTEL_SERVICE_NAME").map(String::from);
        let service_name =
            service_name.or(named.map(|(_, name)| name)).unwrap_or("whipplescript".into());
        let allowlist = allowlist.or(environment.text("WHIPPLESCRIPT_TELEMETRY_ALLOWLIST"));
        let allowlist = Allowlist::parse(allowlist.unwrap_or_default())?;
        Ok(Self { base, headers, service_name, resource, allowlist })
    }

    /// Without anything that could be a credential.
    pub fn endpoint(&self) -> String {
        format!(
            "{}{}",
            self.base.origin().ascii_serialization(),
            self.base.path().trim_end_matches('/')
        )
    }

    pub(crate) fn traces_url(&self) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/v1/traces", self.base.path().trim_end_matches('/')));
        url
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn pairs(
    environment: &Environment,
    variable: &'static str,
) -> Result<Vec<(String, String)>, SettingsError> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8().ok().map(String::from);
    let pair =
        |item: &str| item.split_once('=').and_then(|(name, value)| decode(name).zip(decode(value)));
    let pairs = items(environment.text(variable).unwrap_or_default()).map(pair);
    pairs.collect::<Option<_>>().ok_or(SettingsError::Pairs(variable))
}

impl Allowlist {
    fn parse(list: &str) -> Result<Self, SettingsError> {
        let entry = |item: &str| match item.rsplit_once('.') {
            Some((class, field)) => Ok((class.into(), field.into())),
            None => Err(SettingsError::Allowlist(item.into())),
        };
        items(list).map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// Refuses an entry that could never show anything of this program.
    pub fn check(&self, program: &Program) -> Result<(), SettingsError> {
        match self.0.iter().find(|(class, field)| !is_showable(program, class, field)) {
            Some((class, field)) => Err(SettingsError::Undeclared(class.clone(), field.clone())),
            None => Ok(()),
        }
    }
}

pub(crate) fn is_showable(program: &Program, class: &str, field: &str) -> bool {
    let classes = program.schema.classes.iter().filter(|known| known.name == class);
    classes.filter_map(|class| class.fields.get(field)).any(|it| *it.ty.present() != Type::Secret)
}
