//! The results as an SVG chart of median wall times: a panel for each operation and size.

use std::fmt::Write;

use anyhow::Result;

use super::{Series, table::rounded};

const ROW: usize = 18;
const PANEL_WIDTH: usize = 420;
const LABEL_WIDTH: usize = 205;
const LONGEST_BAR: f64 = 150.0;

pub fn render(results: &[Series]) -> Result<String> {
    let (mut body, mut width, mut top) = (String::new(), PANEL_WIDTH, 3 * ROW);
    for operation in results.chunk_by(|a, b| a.operation == b.operation) {
        let title = operation[0].operation.title();
        writeln!(
            body,
            r#"<text x="10" y="{top}" font-size="14" font-weight="bold">{title}</text>"#
        )?;
        let mut rows = 0;
        for (column, size) in operation.chunk_by(|a, b| a.size == b.size).enumerate() {
            let left = column * PANEL_WIDTH;
            writeln!(body, r#"<g transform="translate({left} {top})">{}</g>"#, panel(size)?)?;
            (width, rows) = (width.max(left + PANEL_WIDTH), rows.max(size.len()));
        }
        top += (rows + 3) * ROW;
    }
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" font-family="sans-serif" font-size="11">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="{ROW}">Median wall time; shorter is better. Each panel has its own scale.</text>
{body}</svg>
"#
    ))
}

fn panel(all: &[Series]) -> Result<String> {
    let median = |series: &Series| series.spread(|sample| sample.wall_ms).map(|it| it.median);
    let slowest = all.iter().filter_map(median).fold(f64::MIN_POSITIVE, f64::max);
    let title = all[0].size.map_or("", |size| size.title());
    let mut svg = format!(r#"<text x="{LABEL_WIDTH}" y="{ROW}" font-weight="bold">{title}</text>"#);
    for (row, series) in all.iter().enumerate() {
        let (y, time, label) = ((row + 2) * ROW, median(series), series.label());
        let bar = time.map_or(0.0, |time| (time / slowest * LONGEST_BAR).max(1.0));
        let figure = time.map(|time| format!("{} ms", rounded(time))).or(series.failure.clone());
        let colour = match series.contender {
            it if it.is_ours() => "#0b7a53",
            it if it.is_floor() => "#b5b5b5",
            _ => "#5b7fb5",
        };
        write!(
            svg,
            r#"
<g transform="translate({LABEL_WIDTH} {y})"><text x="-6" text-anchor="end">{label}</text><rect y="-10" width="{bar:.1}" height="12" fill="{colour}"/><text x="{:.1}">{}</text></g>"#,
            bar + 5.0,
            figure.unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;"),
        )?;
    }
    Ok(svg)
}
