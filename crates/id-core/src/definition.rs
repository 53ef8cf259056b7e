//! The stored text that says what a record is. Pure. `docs/format.md` describes it.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use crate::hilo::Formula;
use crate::sequence::{Series, Shape, Spec};
use crate::{Error, ErrorKind, Layout, Result};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    pub kind: Kind,
    /// Whether it was created on a store that may forget.
    pub guarded: bool,
    /// The incarnation under which it was last recovered.
    pub stamp: Option<String>,
    /// Set while a doubt is on record: the highest ID known to have been granted, or 0.
    pub doubt: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    HiLo(Formula),
    Sequence(Spec),
    Snowflake(Layout),
    /// One worker number of a Snowflake.
    Slot,
}

impl Kind {
    fn name(&self) -> &'static str {
        match self {
            Self::HiLo(_) => "hilo",
            Self::Sequence(_) => "sequence",
            Self::Snowflake(_) => "snowflake",
            Self::Slot => "slot",
        }
    }

    /// The error for finding this kind where another was wanted.
    pub fn is_not(&self, wanted: &str) -> Error {
        let found = self.name();
        let message =
            format!("it is a {found}, not a {wanted}; open it as one, or pick another name");
        Error::new(ErrorKind::Mismatch, message)
    }
}

impl Definition {
    pub fn new(kind: Kind, guarded: bool) -> Self {
        Self {
            kind,
            guarded,
            stamp: None,
            doubt: None,
        }
    }

    pub fn with_kind(&self, kind: Kind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    pub fn encode(&self) -> String {
        let mut text = form_urlencoded::Serializer::new(String::new());
        let mut put = |key: &str, value: &dyn Display| {
            text.append_pair(key, &value.to_string());
        };
        put("format", &FORMAT);
        put("kind", &self.kind.name());
        match &self.kind {
            Kind::HiLo(formula) => {
                put("start", &formula.start);
                put("max", &formula.max);
                put("increment_size", &formula.increment_size);
                put("paced", &formula.paced);
            }
            Kind::Sequence(spec) => {
                put("type", &spec.integer_type);
                put("start", &spec.start);
                put("origin", &spec.series.origin);
                put("spent", &spec.series.spent);
                for (prefix, shape) in [("", Some(spec.series.shape)), ("new_", spec.pending)] {
                    let Some(shape) = shape else { continue };
                    put(&format!("{prefix}increment"), &shape.increment);
                    put(&format!("{prefix}min"), &shape.min);
                    put(&format!("{prefix}max"), &shape.max);
                    put(&format!("{prefix}cycle"), &shape.cycle);
                }
            }
            Kind::Snowflake(layout) => put("layout", &layout.spelled_out()),
            Kind::Slot => {}
        }
        put("guarded", &self.guarded);
        if let Some(stamp) = &self.stamp {
            put("stamp", stamp);
        }
        if let Some(doubt) = &self.doubt {
            put("doubt", doubt);
        }
        text.finish()
    }

    pub fn decode(text: &str) -> Result<Self> {
        let pairs = form_urlencoded::parse(text.as_bytes()).into_owned();
        let mut fields = Fields(pairs.collect());
        match fields.take::<u32>("format")? {
            FORMAT => {}
            0 => return Err(damaged("its format is 0")),
            newer => {
                return Err(Error::new(
                    ErrorKind::NewerFormat,
                    format!(
                        "its definition has format {newer}, and this program knows only \
                         {FORMAT}; upgrade the program"
                    ),
                ));
            }
        }
        let definition = Self {
            kind: fields.kind()?,
            guarded: fields.take("guarded")?,
            stamp: fields.optional("stamp")?,
            doubt: fields.optional("doubt")?,
        };
        match fields.0.keys().min() {
            Some(key) => Err(damaged(format!("it has an unknown field {key:?}"))),
            None => Ok(definition),
        }
    }
}

struct Fields(HashMap<String, String>);

impl Fields {
    fn kind(&mut self) -> Result<Kind> {
        Ok(match self.take::<String>("kind")?.as_str() {
            "hilo" => {
                let formula = Formula {
                    start: self.take("start")?,
                    max: self.take("max")?,
                    increment_size: self.take("increment_size")?,
                    paced: self.take("paced")?,
                };
                formula.check().map_err(damaged)?;
                Kind::HiLo(formula)
            }
            "sequence" => {
                let altering = self.0.contains_key("new_increment");
                let spec = Spec {
                    integer_type: self.take("type")?,
                    start: self.take("start")?,
                    series: Series {
                        shape: self.shape("")?,
                        origin: self.take("origin")?,
                        spent: self.take("spent")?,
                    },
                    pending: altering.then(|| self.shape("new_")).transpose()?,
                };
                spec.check().map_err(damaged)?;
                Kind::Sequence(spec)
            }
            "snowflake" => Kind::Snowflake(self.take("layout")?),
            "slot" => Kind::Slot,
            other => return Err(damaged(format!("its kind is {other:?}"))),
        })
    }

    fn shape(&mut self, prefix: &str) -> Result<Shape> {
        Ok(Shape {
            increment: self.take(&format!("{prefix}increment"))?,
            min: self.take(&format!("{prefix}min"))?,
            max: self.take(&format!("{prefix}max"))?,
            cycle: self.take(&format!("{prefix}cycle"))?,
        })
    }

    fn take<T: FromStr>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?
            .ok_or_else(|| damaged(format!("it has no {key}")))
    }

    fn optional<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.parse()
                .map_err(|_| damaged(format!("its {key} is {text:?}")))
        };
        self.0.remove(key).map(parse).transpose()
    }
}

pub(crate) fn damaged(why: impl Display) -> Error {
    Error::new(
        ErrorKind::Corrupt,
        format!(
            "its record is damaged ({why}); repair it, or drop the counter and create it again \
             past every ID it gave out"
        ),
    )
}
