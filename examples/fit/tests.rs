use super::*;

#[test]
fn the_fit_finds_the_parameters_that_made_the_counts() -> Result<(), Error> {
    let (survey, mut misfits) = (Survey::simulated()?, Vec::new());
    let fitted = survey.fit(|_, misfit, _| misfits.push(misfit))?;
    assert!(
        misfits.len() < 15 && misfits[0] > 3.0 * NOISE,
        "{misfits:?}"
    );
    assert!(misfits[misfits.len() - 1] <= survey.misfit(&TRUTH.map(f64::ln))?);
    for (found, truth) in fitted.iter().zip(TRUTH) {
        assert!((found / truth - 1.0).abs() < 0.15, "{fitted:?}");
    }
    Ok(())
}

#[test]
fn it_draws_every_count_or_says_why_it_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    run(&path("fit.svg")).unwrap();
    let picture = std::fs::read_to_string(path("fit.svg")).unwrap();
    assert_eq!(picture.matches("<circle").count(), 2 * COUNTS);
    let error = run(&path("missing/fit.svg")).unwrap_err();
    assert!(error.to_string().starts_with("cannot write"));
}
