//! The table and the chart.

use std::fmt::Write;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// For comparison only.
    None,
}

#[derive(Default)]
pub struct Report {
    rows: String,
    misses: u32,
    bars: Vec<(String, f64, bool)>,
}

/// Three digits, in a fitting unit.
pub fn nanos(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (scale, unit) = units
        .into_iter()
        .find(|it| ns >= it.0)
        .unwrap_or((1.0, "ns"));
    format!("{} {unit}", digits(ns / scale))
}

fn digits(value: f64) -> String {
    let decimals =
        usize::from(value < 100.0) + usize::from(value < 10.0) + usize::from(value < 1.0);
    let decimals = if value.fract() == 0.0 { 0 } else { decimals };
    format!("{value:.decimals$}")
}

impl Report {
    pub fn row(&mut self, work: &str, measured: &str, figure: f64, unit: &str, target: Target) {
        let (target, met) = match target {
            Target::AtMost(limit) => (format!("≤ {limit}"), figure <= limit),
            Target::AtLeast(limit) => (format!("≥ {limit}"), figure >= limit),
            Target::None => (String::new(), true),
        };
        self.misses += u32::from(!met);
        let (figure, miss) = (digits(figure), if met { "" } else { " **missed**" });
        writeln!(
            self.rows,
            "| {work} | {measured} | {figure}{unit} | {target}{miss} |"
        )
        .unwrap();
    }

    /// A time as a multiple of the baseline's.
    pub fn cost(&mut self, work: &str, times: (f64, f64), baseline: &str, target: Target) {
        let measured = format!("{} : {}", nanos(times.0), nanos(times.1));
        self.row(
            work,
            &measured,
            times.0 / times.1,
            &format!("× {baseline}"),
            target,
        );
    }

    /// A throughput as a multiple of the baseline's.
    pub fn gain(&mut self, work: &str, times: (f64, f64), baseline: &str, target: Target) {
        let measured = format!("{} : {}", nanos(times.0), nanos(times.1));
        self.row(
            work,
            &measured,
            times.1 / times.0,
            &format!("× as fast as {baseline}"),
            target,
        );
    }

    pub fn bar(&mut self, label: &str, ns: f64, ours: bool) {
        self.bars.push((label.into(), ns, ours));
    }

    pub fn finish(mut self) {
        println!(
            "\n| Work | Ours : baseline | Figure | Target |\n|---|---|---|---|\n{}",
            self.rows
        );
        println!("{} missed", self.misses);
        if !self.bars.is_empty() {
            self.bars.sort_by(|a, b| a.1.total_cmp(&b.1));
            let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/benchmarks.svg");
            std::fs::write(path, chart(&self.bars)).unwrap();
            println!("The chart is in {path}");
        }
    }
}

fn chart(bars: &[(String, f64, bool)]) -> String {
    let height = 50 + 26 * bars.len();
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13">
<rect width="720" height="{height}" fill="white"/>
<text x="12" y="24" font-weight="bold">Time per ID on one thread, on a log scale. This library is in blue.</text>
"#
    );
    for (index, (label, ns, ours)) in bars.iter().enumerate() {
        let (y, width) = (40 + 26 * index, (ns * 10.0).log10().max(0.0) * 70.0);
        let (line, colour) = (y + 14, if *ours { "#2563eb" } else { "#9ca3af" });
        writeln!(
            svg,
            r#"<text x="220" y="{line}" text-anchor="end">{label}</text><rect x="228" y="{y}" width="{width:.0}" height="19" fill="{colour}"/><text x="{:.0}" y="{line}">{}</text>"#,
            234.0 + width,
            nanos(*ns)
        )
        .unwrap();
    }
    svg + "</svg>\n"
}
