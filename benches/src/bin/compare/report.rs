//! The results as Markdown.

use fused_kernel_benches::geometric_mean;
use fused_kernel_benches::tables::{figure, ratio, table, untitled_table};

use crate::measure::{Growth, LARGE, Row};
use crate::workloads::Way;

const PEERS: [&str; 6] = [
    "NumPy",
    "numexpr",
    "Numba",
    "PyTorch",
    "torch.compile",
    "JAX",
];

pub(crate) fn size_name(size: usize) -> String {
    if size >= LARGE && size.is_power_of_two() {
        format!("2^{}", size.ilog2())
    } else {
        size.to_string()
    }
}

/// The geometric mean of a ratio, over the workloads that count in it.
pub(crate) fn mean_of(rows: &[&Row], ratio: impl Fn(&Row) -> f64) -> f64 {
    let scored = rows.iter().filter(|row| row.workload.scored);
    geometric_mean(&scored.map(|row| ratio(row)).collect::<Vec<_>>())
}

fn label(row: &Row) -> String {
    format!(
        "{}{}",
        row.workload.name,
        if row.workload.scored { "" } else { " (+)" }
    )
}

fn over_ours(row: &Row, way: Way) -> f64 {
    row.seconds(way) / row.seconds(Way::Fused)
}

const RATIO_HEADER: [&str; 8] = [
    "workload",
    "fastest peer",
    "vs peer",
    "with `fast_math`",
    "vs Zip",
    "vs Zip, rayon",
    "of copy",
    "`map` cost",
];

/// The cells under [`RATIO_HEADER`]: a line for each workload, and one of geometric means.
fn ratio_lines(rows: &[&Row]) -> Vec<Vec<String>> {
    let columns: [fn(&Row) -> f64; 4] = [
        |row| row.speedup(Way::Fused),
        |row| row.speedup(Way::FastMath),
        |row| over_ours(row, Way::Zip),
        |row| over_ours(row, Way::ZipRayon),
    ];
    let line = |row: &&Row| {
        let mut cells = vec![
            label(row),
            row.fastest_peer()
                .map_or(String::new(), |peer| peer.0.clone()),
        ];
        cells.extend(columns.map(|column| ratio(column(row))));
        cells.push(format!(
            "{:.0}%",
            100.0 * row.copy / row.seconds(Way::Fused)
        ));
        cells.push(ratio(over_ours(row, Way::Allocating)));
        cells
    };
    let mut mean = vec!["**geometric mean**".to_owned(), String::new()];
    mean.extend(columns.map(|column| ratio(mean_of(rows, column))));
    mean.extend([String::new(), String::new()]);
    rows.iter().map(line).chain([mean]).collect()
}

fn ratios(rows: &[&Row]) -> String {
    let size = size_name(rows[0].size);
    let title = format!("**{size} elements**: our speed over theirs.");
    table(&title, &RATIO_HEADER, &ratio_lines(rows))
}

/// The manual's table: the main ratios, with the large sizes side by side.
pub(crate) fn summary(rows: &[Row]) -> String {
    const SHOWN: std::ops::Range<usize> = 1..5;
    let mut header = vec![RATIO_HEADER[0].to_owned()];
    let mut lines: Vec<Vec<String>> = Vec::new();
    for rows in by_size(rows).iter().filter(|rows| rows[0].size >= LARGE) {
        let mut titles = RATIO_HEADER.map(str::to_owned);
        titles[SHOWN.start].insert_str(0, &format!("{}: ", size_name(rows[0].size)));
        header.extend_from_slice(&titles[SHOWN]);
        for (position, cells) in ratio_lines(rows).iter().enumerate() {
            if position == lines.len() {
                lines.push(vec![cells[0].clone()]);
            }
            lines[position].extend_from_slice(&cells[SHOWN]);
        }
    }
    let header: Vec<_> = header.iter().map(String::as_str).collect();
    untitled_table(&header, &lines)
}

fn times(rows: &[&Row]) -> String {
    let line = |row: &&Row| {
        let ways = [Way::Fused, Way::FastMath, Way::Zip, Way::ZipRayon].map(|way| row.seconds(way));
        let forms = |name| {
            row.peers
                .iter()
                .filter(move |peer| peer.0 == name)
                .map(|peer| peer.1)
        };
        let peers = PEERS.map(|name| forms(name).fold(f64::NAN, f64::min));
        let seconds = ways.into_iter().chain(peers).chain([row.copy]);
        let figures = seconds.map(|seconds| figure(seconds * 1e9 / row.size as f64));
        [label(row)].into_iter().chain(figures).collect()
    };
    let header = [
        &["workload", "ours", "`fast_math`", "Zip", "Zip, rayon"],
        &PEERS[..],
        &["copy"],
    ]
    .concat();
    let title = format!(
        "**{} elements**: nanoseconds per element.",
        size_name(rows[0].size)
    );
    table(&title, &header, &rows.iter().map(line).collect::<Vec<_>>())
}

fn small(sizes: &[Vec<&Row>]) -> String {
    let titles = sizes
        .iter()
        .flat_map(|rows| ["ours", "Zip", "vs Zip"].map(|what| format!("{}: {what}", rows[0].size)));
    let titles: Vec<_> = ["workload".to_owned()].into_iter().chain(titles).collect();
    let line = |position: usize| {
        let cells = sizes.iter().map(|rows| rows[position]).flat_map(|row| {
            let [ours, zip] = [Way::Fused, Way::Zip].map(|way| figure(row.seconds(way) * 1e9));
            [ours, zip, ratio(over_ours(row, Way::Zip))]
        });
        [label(sizes[0][position])]
            .into_iter()
            .chain(cells)
            .collect()
    };
    let header: Vec<_> = titles.iter().map(String::as_str).collect();
    table(
        "**Small arrays**: nanoseconds per call.",
        &header,
        &(0..sizes[0].len()).map(line).collect::<Vec<_>>(),
    )
}

/// The rows of each size.
pub(crate) fn by_size(rows: &[Row]) -> Vec<Vec<&Row>> {
    rows.chunk_by(|a, b| a.size == b.size)
        .map(|rows| rows.iter().collect())
        .collect()
}

/// The ratios for each size, and then the times.
pub(crate) fn large(sizes: &[Vec<&Row>]) -> String {
    let ratios = sizes.iter().map(|rows| ratios(rows));
    ratios.chain(sizes.iter().map(|rows| times(rows))).collect()
}

/// `rows` are in order of size, with the same workloads for each.
pub(crate) fn tables(rows: &[Row], growths: &[Growth], grown_from: usize) -> String {
    let (big, tiny): (Vec<_>, Vec<_>) = by_size(rows)
        .into_iter()
        .partition(|rows| rows[0].size >= LARGE);
    let mut text = large(&big);
    if !tiny.is_empty() {
        text += &small(&tiny);
    }
    if !growths.is_empty() {
        let line = |growth: &Growth| {
            let [before, after] = growth.bytes.map(|bytes| bytes.to_string());
            let time = format!("{:.1}x", growth.seconds[1] / growth.seconds[0]);
            vec![growth.workload.name.to_owned(), time, before, after]
        };
        let title = format!(
            "**From {} elements to ten times as many**: time, and bytes allocated at once.",
            size_name(grown_from)
        );
        let header = ["workload", "time", "bytes before", "bytes after"];
        text += &table(
            &title,
            &header,
            &growths.iter().map(line).collect::<Vec<_>>(),
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::WORKLOADS;

    #[test]
    fn ratios_are_against_the_fastest_peer_and_the_mean_leaves_out_extras() {
        let row = |workload: usize, peer: f64| Row {
            workload: &WORKLOADS[workload],
            size: 1 << 20,
            ways: vec![(Way::Fused, 2.0)],
            peers: vec![("NumPy".into(), 99.0), ("JAX".into(), peer)],
            copy: 1.0,
        };
        let expected = "**2^20 elements**: our speed over theirs.

| workload           | fastest peer | vs peer | of copy |
| ------------------ | -----------: | ------: | ------: |
| axpby              |          JAX |   1.00x |     50% |
| bias_gelu          |          JAX |   4.00x |     50% |
| dropout (+)        |          JAX |     30x |     50% |
| **geometric mean** |              |   2.00x |         |

";
        assert_eq!(
            ratios(&[&row(0, 2.0), &row(1, 8.0), &row(WORKLOADS.len() - 1, 60.0)]),
            expected
        );
    }

    #[test]
    fn the_summary_has_the_large_sizes_side_by_side() {
        let row = |size: usize, peer: &str, seconds: f64| Row {
            workload: &WORKLOADS[0],
            size,
            ways: vec![(Way::Fused, 2.0), (Way::ZipRayon, 6.0)],
            peers: vec![(peer.into(), seconds)],
            copy: 1.0,
        };
        let rows = [
            row(64, "NumPy", 1.0),
            row(1 << 20, "JAX", 4.0),
            row(1 << 24, "Numba", 3.0),
        ];
        let expected = "\
| workload           | 2^20: fastest peer | vs peer | 2^24: fastest peer | vs peer |
| ------------------ | -----------------: | ------: | -----------------: | ------: |
| axpby              |                JAX |   2.00x |              Numba |   1.50x |
| **geometric mean** |                    |   2.00x |                    |   1.50x |

";
        assert_eq!(summary(&rows), expected);
    }
}
