//! Reading a URL into a target. Pure.

use std::fmt;

use id_core::store::kit::{PlusSign, StoreOptions, read_options, split_authority};
use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::target::{Login, Target, Topology};

const SCHEMES: &str =
    "redis, rediss, redis+sentinel, rediss+sentinel, redis+cluster, rediss+cluster";
const OPTIONS: &str = "prefix, durability, timeout_ms, accept_risk, cacert (with TLS), sentinel_username \
     and sentinel_password (with Sentinel)";

impl Target {
    pub fn parse(text: &str) -> Result<Self> {
        let no_scheme = || invalid(format!("it must start with SCHEME://, one of: {SCHEMES}"));
        let (scheme, text) = text.trim().split_once("://").ok_or_else(no_scheme)?;
        let scheme = scheme.to_lowercase();
        let (protocol, topology) = scheme.split_at(scheme.find('+').unwrap_or(scheme.len()));
        let tls = match protocol {
            "redis" => false,
            "rediss" if cfg!(feature = "tls") => true,
            "rediss" => return Err(invalid("rediss:// needs the crate's `tls` feature")),
            _ => return Err(no_scheme()),
        };

        // A URL has one host, so each of ours is parsed in a URL of its own.
        let (authority, rest) = split_authority(text).map_err(invalid)?;
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let parse = |host: &str| Url::parse(&format!("redis://{login}@{}{rest}", host.trim()));
        let urls: Result<Vec<Url>, _> = hosts.split(',').map(parse).collect();
        let urls = urls.map_err(invalid)?;
        let url = &urls[0];

        let mut path = url.path().split('/').filter(|part| !part.is_empty());
        let (topology, default_port) = match topology {
            "" if urls.len() == 1 => (Topology::Single, 6379),
            "" => {
                return Err(invalid(
                    "several hosts need redis+sentinel or redis+cluster",
                ));
            }
            "+cluster" => (Topology::Cluster, 6379),
            "+sentinel" => {
                let master = decode(path.next())?;
                let master = master.ok_or_else(|| invalid("it must end in /MASTER_NAME"))?;
                let login = Login::default();
                (Topology::Sentinel { master, login }, 26379)
            }
            _ => return Err(no_scheme()),
        };
        let database = match (path.next().map_or(Ok(0), str::parse::<u32>), path.next()) {
            (Ok(1..), _) if topology == Topology::Cluster => {
                return Err(invalid("a cluster has only database 0"));
            }
            (Ok(database), None) => database.into(),
            _ => return Err(invalid("its path must end in a database's number")),
        };
        let host = |url: &Url| {
            let host = match url.host().ok_or_else(|| invalid("it has no host"))? {
                Host::Ipv6(address) => address.to_string(),
                host => host.to_string(),
            };
            Ok((host, url.port().unwrap_or(default_port)))
        };
        let target = Self {
            topology,
            hosts: urls.iter().map(host).collect::<Result<_>>()?,
            login: Login {
                username: decode(Some(url.username()))?,
                password: decode(url.password())?,
            },
            database,
            tls,
            cacert: None,
            prefix: "id:".into(),
            options: StoreOptions::new(Durability::Guarded),
        };
        target.with_options(url)
    }

    fn with_options(mut self, url: &Url) -> Result<Self> {
        let query = url.query().unwrap_or_default();
        let read = |key: &str, value: &str| self.read_option(key, value);
        read_options(query, PlusSign::Space, OPTIONS, read).map_err(invalid)?;
        Ok(self)
    }

    fn read_option(&mut self, key: &str, value: &str) -> Result<bool> {
        match (key, &mut self.topology) {
            ("prefix", _) if value.contains(['{', '}']) => {
                let problem = "prefix must not hold braces: they make a hash tag";
                return Err(Error::new(ErrorKind::InvalidInput, problem));
            }
            ("prefix", _) => self.prefix = value.into(),
            ("cacert", _) if self.tls => self.cacert = Some(value.into()),
            ("sentinel_username", Topology::Sentinel { login, .. }) => {
                login.username = Some(value.into());
            }
            ("sentinel_password", Topology::Sentinel { login, .. }) => {
                login.password = Some(value.into());
            }
            _ => return self.options.read(key, value),
        }
        Ok(true)
    }
}

fn decode(part: Option<&str>) -> Result<Option<String>> {
    let part = part.filter(|part| !part.is_empty());
    let text = part.map(|part| percent_decode_str(part).decode_utf8().map(String::from));
    text.transpose().map_err(|_| invalid("it is not UTF-8"))
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("bad Redis URL: {problem}"))
}
