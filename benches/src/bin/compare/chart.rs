//! The speed over the fastest peer, as an SVG bar chart.

use crate::measure::Row;
use crate::report::{by_size, mean_of, size_name};
use crate::workloads::Way;

const COLOURS: [&str; 2] = ["#1f6fb2", "#e0912f"];
const LEFT: f64 = 170.0;
const PLOT: f64 = 520.0;
const TOP: f64 = 66.0;
const BAR: f64 = 11.0;

/// One bar for each scored workload and each size at which the peers ran.
pub(crate) fn chart(rows: &[Row]) -> String {
    let mut sizes = by_size(rows);
    sizes
        .iter_mut()
        .for_each(|rows| rows.retain(|row| row.workload.scored && !row.peers.is_empty()));
    sizes.retain(|rows| !rows.is_empty());
    let speedup = |row: &Row| row.speedup(Way::Fused);
    let group = |(position, row): (usize, &&Row)| {
        (
            row.workload.name,
            sizes.iter().map(|rows| speedup(rows[position])).collect(),
        )
    };
    let mut groups: Vec<(&str, Vec<f64>)> = sizes
        .iter()
        .take(1)
        .flatten()
        .enumerate()
        .map(group)
        .collect();
    groups.push((
        "geometric mean",
        sizes.iter().map(|rows| mean_of(rows, speedup)).collect(),
    ));

    let unit = PLOT
        / groups
            .iter()
            .flat_map(|group| &group.1)
            .fold(1.0f64, |most, &bar| most.max(bar));
    let pitch = BAR * sizes.len() as f64 + 8.0;
    let bottom = TOP + pitch * groups.len() as f64;
    let (height, parity) = (bottom + 28.0, LEFT + unit);
    let mut parts = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="750" height="{height}" font-family="sans-serif" font-size="13" fill="#222">"##
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        text(
            16.0,
            26.0,
            r#"font-weight="bold""#,
            "Speed over the fastest of NumPy, numexpr, Numba, PyTorch, torch.compile and JAX",
        ),
    ];
    for (series, rows) in sizes.iter().enumerate() {
        let x = LEFT + 140.0 * series as f64;
        parts.push(bar(x, 40.0, BAR, series));
        parts.push(text(
            x + 16.0,
            50.0,
            "",
            &format!("{} elements", size_name(rows[0].size)),
        ));
    }
    for (position, (name, bars)) in groups.iter().enumerate() {
        let y = TOP + pitch * position as f64;
        let weight = if position + 1 == groups.len() {
            "bold"
        } else {
            "normal"
        };
        parts.push(text(
            LEFT - 8.0,
            y + pitch / 2.0,
            &format!(r#"text-anchor="end" font-weight="{weight}""#),
            name,
        ));
        for (series, value) in bars.iter().enumerate() {
            let y = y + BAR * series as f64;
            parts.push(bar(LEFT, y, value * unit, series));
            parts.push(text(
                parity.max(LEFT + value * unit) + 4.0,
                y + 9.0,
                r#"font-size="10""#,
                &format!("{value:.1}x"),
            ));
        }
    }
    parts.push(format!(
        r##"<path d="M{parity:.1} {} V{bottom}" stroke="#222" stroke-dasharray="3"/>"##,
        TOP - 6.0
    ));
    parts.push(text(
        parity,
        bottom + 16.0,
        r#"text-anchor="middle""#,
        "fastest peer",
    ));
    parts.join("\n") + "\n</svg>\n"
}

fn bar(x: f64, y: f64, width: f64, series: usize) -> String {
    let colour = COLOURS[series % COLOURS.len()];
    format!(
        r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{}" fill="{colour}"/>"#,
        BAR - 1.0
    )
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}
