//! The compiler on its own: its limits, and what it reports and proves about a kernel.

use std::cell::RefCell;

use fused_kernel_compiler::{AnnotatedItem, CudaSource, Environment, Marker, expand, resume};
use proc_macro2::{Span, TokenStream, TokenTree};

#[derive(Default)]
struct Listing(RefCell<String>);

impl Environment for Listing {
    fn cuda_image(&self, _: &str, _: Span, _: Option<&CudaSource>) -> TokenStream {
        TokenStream::new()
    }

    fn dump(&self, _: &str, forms: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String> {
        self.0.replace(forms().swap_remove(0).1);
        Ok(())
    }
}

/// The kernel's expansion, and its IR.
fn expansion(options: &str, source: &str) -> (String, String) {
    let listing = Listing::default();
    let marked = AnnotatedItem {
        marker: Marker::Kernel,
        options: options.parse().unwrap(),
        item: source.parse().unwrap(),
    };
    (expand(marked, &listing).to_string(), listing.0.take())
}

/// The kernel's IR, or the expansion with its errors. The stack is that which rustc gives a macro.
fn compile(source: String) -> Result<String, String> {
    let run = move || {
        let (expansion, ir) = expansion("", &source);
        match expansion.split_once("compile_error") {
            Some((_, error)) => Err(error.chars().take(300).collect()),
            None => Ok(ir),
        }
    };
    std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap()
}

fn body(body: impl AsRef<str>) -> Result<String, String> {
    compile(format!("fn k(x: f32) -> f32 {{ {} }}", body.as_ref()))
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, words: &str) {
    let error = outcome.map(|ir| ir.len()).unwrap_err();
    assert!(error.contains(words), "{error}");
}

#[test]
fn only_a_long_chain_is_cut_into_phases() {
    let is_cut = |body: &str| {
        let source = format!("fn k(x: f32) -> f32 {{ {body} }}");
        expansion("", &source).0.contains("batch_end")
    };
    assert!(is_cut("x.exp().ln_1p()"));
    assert!(!is_cut("2.0 * x + 1.0"));
    assert!(!is_cut("assert!(x > 0.0); x.exp().ln_1p()"));
}

#[test]
fn nesting_has_a_limit() {
    let forms = [
        ("(", ")"),
        ("{", "}"),
        ("- ", ""),
        ("if x > 1.0 { x } else {", "}"),
        ("if x > 1.0 { x } else ", ""),
        ("if x > 1.0 { return x; }", ""),
    ];
    for (open, close) in forms {
        let nested = |depth: usize| {
            body(format!(
                "{}{{ x * x }}{}",
                open.repeat(depth),
                close.repeat(depth)
            ))
        };
        nested(250).unwrap();
        assert_refused(nested(260), "limit of 256");
        assert_refused(nested(20_000), "limit of");
    }
    for open in [
        "|v| ",
        "x = ",
        "return ",
        "& ",
        "Some::<",
        "x as Option<",
        "x as Pair<u8, ",
    ] {
        assert_refused(body(format!("{}x", open.repeat(20_000))), "limit of");
    }
}

#[test]
fn chains_have_a_limit() {
    for link in [" + x", ".sqrt()", " as f32"] {
        body(format!("x{}", link.repeat(4000))).unwrap();
        assert_refused(body(format!("x{}", link.repeat(4100))), "limit of 4096");
    }
}

#[test]
fn inlining_has_a_limit() {
    for step in ["v * v", "v"] {
        let doubling: String = (0..40)
            .map(|level| format!("let f{} = |v: f32| f{level}(f{level}(v));", level + 1))
            .collect();
        assert_refused(
            body(format!("let f0 = |v: f32| {step}; {doubling} f40(x)")),
            "limit of 65536",
        );
    }
}

#[test]
fn operands_and_arrays_have_limits() {
    let params = |count: usize| {
        compile(format!(
            "fn k({}) -> f32 {{ x0 }}",
            (0..count)
                .map(|at| format!("x{at}: f32,"))
                .collect::<String>()
        ))
    };
    params(63).unwrap();
    assert_refused(params(64), "limit of 64");
    compile("fn k(x: [u8; 4096]) -> u8 { x[7] }".into()).unwrap();
    assert_refused(
        compile("fn k(x: [u8; 4097]) -> u8 { x[7] }".into()),
        "limit of 4096",
    );
}

#[test]
fn ill_typed_code_is_refused() {
    assert_refused(body("x + 1_i32"), "mismatched types");
    assert_refused(body("x & x"), "does not apply");
    assert_refused(body("x.min()"), "wrong number of arguments");
    assert_refused(body("break"), "no loop");
}

fn row(body: &str) -> String {
    compile(format!(
        "fn k(x: &[f32], at: usize, #[out] y: &mut [f32]) {{ let n = x.len();\n{body} }}"
    ))
    .unwrap()
}

#[test]
fn an_index_that_is_provably_in_range_is_not_checked() {
    let proved = [
        "for i in 0..n { y[i] = x[i]; }",
        "for i in (1..n).rev() { y[i] = x[i - 1]; }",
        "for (i, v) in x.iter().enumerate() { y[i] = *v; }",
        "for i in 0..n { y[i] = x[n - 1 - i]; }",
        "for i in 0..n { if i >= at && x[i - at] > 0.0 { y[i] = x[i - at]; } }",
        "for i in 0..n { y[i] = x[(i + at) % n] + x[at.min(n - 1)]; }",
        "if n > 0 { for i in 0..n - 1 { y[i] = x[i + 1]; } }",
        "for i in 0..n { y[i] = [1.0, 2.0, 3.0][at % 3]; }",
    ];
    for body in proved {
        assert!(!row(body).contains("check"), "{body}\n{}", row(body));
    }
    for body in [
        "y[0] = 1.0;",
        "for i in 0..n { y[i] = x[i + 1]; }",
        "for i in 0..n - 1 { y[i] = x[i + 1]; }",
    ] {
        assert!(row(body).contains("check"), "{body}");
    }
}

#[test]
fn the_dump_says_how_each_loop_runs() {
    let cases = [
        (
            "for i in 0..n { y[i] = x[i]; }",
            "line 2: lanes along the row",
        ),
        (
            "if x.iter().map(|v| *v as u8).max() .is_some_and(|top| top > 3) { y[at] = 1.0; }",
            "line 2: lanes along the row",
        ),
        (
            "if x.iter().any(|v| *v > 0.0) { y[at] = 1.0; }",
            "line 2: lanes along the row",
        ),
        (
            "let mut total = 0.0; for v in x { total += v; } y[at] = total;",
            "`total` is a float sum in a fixed order; `.sum()` would use lanes",
        ),
        (
            "let start = x[at]; let mut level = start; for i in 0..n { level = 0.5 * level + x[i]; y[i] = level; }",
            "it carries `level`",
        ),
        (
            "for i in 1..n { y[i] = y[i - 1] + x[i]; }",
            "an element of `y`",
        ),
        (
            "for i in 0..n { if x[i] < 0.0 { break; } y[i] = 1.0; }",
            "it can end early",
        ),
    ];
    for (body, report) in cases {
        assert!(row(body).contains(report), "{}", row(body));
    }
}

#[test]
fn passes_are_fused_and_an_exp_is_computed_once() {
    let moments = row(
        "let (a, b): (f32, f32) = (x.iter().sum(), x.iter().map(|v| v * v).sum()); for v in y { *v = a / b; }",
    );
    assert_eq!(moments.matches("= parallel").count(), 1, "{moments}");
    let softmax = row(
        "let total: f32 = x.iter().map(|v| v.exp()).sum(); for i in 0..n { y[i] = x[i].exp() / total; }",
    );
    assert_eq!(softmax.matches("= scale").count(), 1, "{softmax}");
    assert!(!softmax.contains("the compiler added"), "{softmax}");
}

#[test]
fn the_gradient_of_a_norm_is_stored_once() {
    let norm = "fn k(x: &[f32], #[out] y: &mut [f32]) {
        let size: f32 = x.iter().map(|v| v * v).sum();
        for i in 0..x.len() { y[i] = x[i] / size; }
    }";
    let (_, ir) = expansion("grad", norm);
    assert_eq!(ir.matches("store d_x").count(), 1, "{ir}");
    assert!(!ir.contains("load d_x"), "{ir}");
}

#[test]
fn the_option_crate_replaces_every_path() {
    let source = "fn k(x: &[f32], rng: &mut Rng) -> f32 { relu(x[0]) * GAIN + x.iter().map(|v| v.abs()).sum::<f32>() * rng.uniform::<f32>() }";
    let (expansion, _) = expansion("crate = other::name, grad, reduce, storage(f16)", source);
    assert!(
        expansion.contains("other :: name :: __private"),
        "{expansion}"
    );
    assert!(!expansion.contains(":: fused_kernel"), "{expansion}");
}

#[test]
fn a_long_local_array_that_data_indexes_costs_no_selections() {
    let ir = |uses: &str| {
        let head = "fn k(i: usize, j: usize) -> u32 { let mut a = [0u32; 40]; a[i] = 3;";
        compile(format!("{head} {uses} }}")).unwrap()
    };
    let in_memory = ir("a[j]");
    assert!(
        in_memory.contains("_local_") && !in_memory.contains("select"),
        "{in_memory}"
    );
    // These would copy the array, or need it in registers.
    for uses in [
        "let mut b = a; b[0] += 1; a[j] + b[1]",
        "let first = move || a[j]; a[0] = 1; first()",
        "let [x, y] = a[..2] else { return 0 }; x + y",
    ] {
        assert!(!ir(uses).contains("_local_"), "{uses}");
    }
}

#[test]
fn a_loop_over_the_entries_of_views_divides_nothing() {
    let source = "fn k(#[dim(m, n)] x: ArrayView2<u32>, #[dim(m, n)] mut y: ArrayViewMut2<u32>) {
        let total = x.sum();
        y.iter_mut().zip(x.iter()).for_each(|(y, x)| *y += x ^ total);
    }";
    let ir = compile(source.into()).unwrap();
    assert!(!ir.contains(" div ") && !ir.contains(" rem "), "{ir}");
}

#[test]
fn a_shared_usize_is_updated_on_a_32_bit_target_too() {
    /// What the expansion hands to `resume!` on such a target.
    fn narrow_state(tokens: TokenStream) -> Option<TokenStream> {
        tokens.into_iter().find_map(|token| match token {
            TokenTree::Group(group) if group.stream().to_string().starts_with("32 ") => {
                Some(group.stream())
            }
            TokenTree::Group(group) => narrow_state(group.stream()),
            _ => None,
        })
    }
    let source = "fn k(#[index] i: usize, to: ArrayView1<usize>, mut a: ArrayViewMut1<usize>, mut b: ArrayViewMut1<isize>) {
        a[to[i] % 7] -= i;
        b[to[i] + 1] = b[to[i] + 1].max(i as isize);
    }";
    let (state, listing) = (
        narrow_state(expansion("", source).0.parse().unwrap()),
        Listing::default(),
    );
    let narrow = resume(state.unwrap(), &listing).to_string();
    assert!(!narrow.contains("compile_error"), "{narrow}");
    assert!(narrow.contains("DType :: U32") && narrow.contains("Reducer :: Max"));
}

#[test]
fn a_long_loop_nest_that_cycles_through_a_short_array_is_not_unrolled() {
    let lines = |count: usize| {
        let nest = format!(
            "let mut q = [x; 3];
            for h in 0..{count} {{ while q[h % 3] > 1.0 {{ q[h % 3] *= 0.5; }} q[(h + 1) % 3] += x; }}
            q[1]"
        );
        body(nest).unwrap().lines().count()
    };
    assert_eq!(lines(1000), lines(37));
    assert!(lines(16) > lines(8), "a short nest is unrolled");
}
