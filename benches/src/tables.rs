//! Figures and tables as Markdown.

use fused_kernel::__private::simd::Level;

/// Three significant digits, or nothing for what was not measured.
pub fn figure(value: f64) -> String {
    if !value.is_finite() {
        return String::new();
    }
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}

/// A ratio such as `1.50x`, or nothing for NaN.
pub fn ratio(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}x"),
        9.995.. => format!("{value:.0}x"),
        _ => String::new(),
    }
}

/// A Markdown table, aligned so that it also reads in a terminal. Empty columns are left out.
pub fn untitled_table(header: &[&str], rows: &[Vec<String>]) -> String {
    let widest = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let used = (0..header.len()).filter(|&column| widest(column) > 0);
    let columns: Vec<_> = used
        .map(|column| (column, widest(column).max(header[column].len())))
        .collect();
    let line = |cell: &dyn Fn(usize, usize) -> String| {
        let pad = |&(column, width): &(usize, usize)| match column {
            0 => format!("| {:<width$} ", cell(column, width)),
            _ => format!("| {:>width$} ", cell(column, width)),
        };
        columns.iter().map(pad).collect::<String>() + "|\n"
    };
    let head = line(&|column, _| header[column].to_owned());
    let rule = line(&|column, width| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" });
    let body: String = rows
        .iter()
        .map(|row| line(&|column, _| row[column].clone()))
        .collect();
    format!("{head}{rule}{body}\n")
}

/// The same table, under a line of text.
pub fn table(title: &str, header: &[&str], rows: &[Vec<String>]) -> String {
    format!("{title}\n\n{}", untitled_table(header, rows))
}

/// The line above a run's tables: the processor, the threads, the SIMD level and the peers' versions.
pub fn machine(versions: Option<&str>) -> String {
    let (processor, threads) = (processor(), rayon::current_num_threads());
    let level = Level::current().name();
    let versions = versions.map_or(String::new(), |versions| format!(" {versions}."));
    format!("{processor}, {threads} threads, level `{level}`.{versions}\n\n")
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields.find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
    };
    match ["model name", "cpu family", "model"].map(field) {
        [Some(name), Some(family), Some(model)] => {
            format!("{name} (family {family}, model {model})")
        }
        _ => std::env::consts::ARCH.to_owned(),
    }
}
