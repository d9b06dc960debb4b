//! Draws the counts and the model as SVG.

use fused_kernel::ndarray::{Array1, ArrayD};

const SPECIES: [(&str, &str); 2] = [("prey", "#1f6fb2"), ("predators", "#d1571c")];
/// The plot's left, right, top and bottom edges, in pixels.
const EDGES: [f64; 4] = [60.0, 880.0, 70.0, 430.0];

/// Each array has a row for each time, and a column for each species.
pub(crate) fn draw(
    (taken, counts): (&Array1<f64>, &ArrayD<f64>),
    times: &Array1<f64>,
    guess: &ArrayD<f64>,
    fit: &ArrayD<f64>,
) -> String {
    let [left, right, top, bottom] = EDGES;
    let end = times[times.len() - 1];
    let most = counts
        .iter()
        .chain(guess)
        .chain(fit)
        .fold(1.0, |a: f64, b| a.max(*b));
    let most = (most / 20.0).ceil() * 20.0;
    let x = |time: f64| left + (right - left) * time / end;
    let y = |count: f64| bottom - (bottom - top) * count / most;
    let text = |x: f64, y: f64, style: &str, words: &str| {
        format!("<text x='{x:.1}' y='{y:.1}' {style}>{words}</text>\n")
    };
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' width='900' height='480' font-family='sans-serif' font-size='14'>\n\
         <rect width='900' height='480' fill='white'/>\n",
    );
    svg += &text(
        left,
        26.0,
        "font-size='18'",
        "A predator-prey model, fitted by Gauss-Newton",
    );
    svg += &text(
        left,
        50.0,
        "fill='#555'",
        "Animals. Dots: noisy counts. Dashed: the first guess. Solid: the fit.",
    );
    svg += &text(
        (left + right) / 2.0,
        bottom + 42.0,
        "text-anchor='middle'",
        "years",
    );
    for count in (0..=most as u32).step_by(20) {
        let y = y(count.into());
        svg += &format!("<path d='M{left} {y:.1}H{right}' stroke='#ddd'/>\n");
        svg += &text(
            left - 10.0,
            y + 5.0,
            "text-anchor='end'",
            &count.to_string(),
        );
    }
    for year in (0..=end as u32).step_by(4) {
        svg += &text(
            x(year.into()),
            bottom + 22.0,
            "text-anchor='middle'",
            &year.to_string(),
        );
    }
    for (column, (name, colour)) in SPECIES.into_iter().enumerate() {
        let style = format!("fill='{colour}' font-weight='bold'");
        svg += &text(right - 140.0 + 55.0 * column as f64, 50.0, &style, name);
        for (curve, style) in [
            (guess, "stroke-dasharray='5 5' opacity='0.5'"),
            (fit, "stroke-width='2.5'"),
        ] {
            let points = times.iter().enumerate();
            let points =
                points.map(|(row, time)| format!("{:.1},{:.1}", x(*time), y(curve[[row, column]])));
            let points = Vec::from_iter(points).join(" ");
            svg +=
                &format!("<polyline points='{points}' fill='none' stroke='{colour}' {style}/>\n");
        }
        for (row, time) in taken.iter().enumerate() {
            let (x, y) = (x(*time), y(counts[[row, column]]));
            svg += &format!(
                "<circle cx='{x:.1}' cy='{y:.1}' r='3.5' fill='{colour}' stroke='white'/>\n"
            );
        }
    }
    svg + "</svg>\n"
}
