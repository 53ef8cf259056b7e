//! A layout as text: a preset's name, or its fields spelled out.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use strum::VariantArray;

use super::{Field, Layout};
use crate::clock::{system_time, unix_us};
use crate::setting::{keyword, one_of};
use crate::{Error, Result};

const PRESETS: [(&str, Layout); 7] = [
    ("twitter", Layout::TWITTER),
    ("discord", Layout::DISCORD),
    ("instagram", Layout::INSTAGRAM),
    ("sonyflake", Layout::SONYFLAKE),
    ("js-safe", Layout::JS_SAFE),
    ("sonyflake-v2", Layout::SONYFLAKE_V2),
    ("mastodon", Layout::MASTODON),
];

impl Layout {
    pub(crate) fn spelled_out(&self) -> String {
        let mut fields = Vec::from_iter(Field::VARIANTS.iter().map(|&it| (it, self.bits(it))));
        fields.sort_by_key(|(_, bits)| Reverse(bits.shift));
        let present = fields.iter().filter(|(_, bits)| bits.width > 0);
        let widths: String = present
            .map(|(name, bits)| format!("{name}:{},", bits.width))
            .collect();
        let tick_ms = self.tick().as_millis();
        let epoch_ms = unix_us(self.epoch()) / 1000;
        format!("{widths}tick_ms:{tick_ms},epoch_ms:{epoch_ms}")
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match PRESETS.iter().find(|(_, preset)| preset == self) {
            Some((name, _)) => f.pad(name),
            None => f.pad(&self.spelled_out()),
        }
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !text.contains(':') {
            return one_of("a layout's name", &text.replace('_', "-"), &PRESETS);
        }
        let mut fields = Vec::new();
        let mut tick_ms = 1;
        let mut epoch_ms = None;
        for item in text.split(',') {
            let bad =
                || Error::invalid(format!("{item:?} in a layout is not NAME:NUMBER in range"));
            let (key, number) = item.split_once(':').ok_or_else(bad)?;
            let number: u64 = number.trim().parse().map_err(|_| bad())?;
            match key.trim().to_ascii_lowercase().as_str() {
                "tick_ms" => tick_ms = number,
                "epoch_ms" => epoch_ms = Some(number),
                name => {
                    let field = keyword("besides tick_ms and epoch_ms, a layout's item", name)?;
                    fields.push((field, u8::try_from(number).map_err(|_| bad())?));
                }
            }
        }
        let epoch_ms = epoch_ms.ok_or_else(|| Error::invalid("a layout needs an epoch_ms"))?;
        // Any epoch from here on is refused, and not every platform could hold a later one.
        let epoch = system_time(epoch_ms.min(1 << 48) as i64 * 1000);
        Self::custom(epoch, Duration::from_millis(tick_ms), &fields)
    }
}
