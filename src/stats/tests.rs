//! Expected values said to be SciPy's are from version 1.17.1, by the function named.

use fastrand::Rng;

use super::distribution::Distribution;
use super::sequential::confirm_endings;
use super::*;

fn tally(passed: u32, runs: u32) -> Tally {
    Tally { passed, runs }
}

fn random_tally(rng: &mut Rng, most_runs: u32) -> Tally {
    let runs = rng.u32(0..=most_runs);
    tally(rng.u32(0..=runs), runs)
}

#[track_caller]
fn assert_close(actual: (f64, f64), expected: (f64, f64)) {
    let close = (actual.0 - expected.0).abs() < 1e-8 && (actual.1 - expected.1).abs() < 1e-8;
    assert!(close, "{actual:?} is not {expected:?}");
}

/// The exact chance of each verdict of `exact`, as a function of the true rates.
fn fixed_chances(reference_runs: u32, arm_runs: u32) -> impl Fn(Verdict, f64, f64) -> f64 {
    let row = |passed| {
        let verdict = |arm| exact(tally(passed, reference_runs), tally(arm, arm_runs)).verdict;
        (0..=arm_runs).map(verdict).collect()
    };
    let verdicts: Vec<Vec<Verdict>> = (0..=reference_runs).map(row).collect();
    move |verdict, reference_rate, arm_rate| {
        let arm = Distribution::binomial(arm_runs as usize, arm_rate);
        let given = |row: &Vec<Verdict>| arm.mean_of(row.iter().map(|&it| f64::from(it == verdict)));
        Distribution::binomial(reference_runs as usize, reference_rate).mean_of(verdicts.iter().map(given))
    }
}

#[test]
fn tallies_count_and_add() {
    let sessions: Tally = [true, false, true].into_iter().collect();
    assert_eq!(sessions + tally(1, 1), tally(3, 4));
    assert_eq!(tally(3, 4).rate(), Some(0.75));
    assert_eq!(Tally::default().rate(), None);
    assert_eq!(Tally::default().wilson(), None);
}

#[test]
fn verdicts_print_as_they_serialize() {
    use Verdict::*;
    assert_eq!(NotWorse.to_string(), "not-worse");
    for verdict in [Worse, Better, NotWorse, Same, Unknown, Identical] {
        assert_eq!(serde_json::to_value(verdict).unwrap(), verdict.to_string());
    }
}

#[test]
fn wilson_matches_scipy() {
    // binomtest(passed, runs).proportion_ci(method="wilson")
    for (passed, runs, expected) in [
        (0, 1, (0.0, 0.793450685623)),
        (3, 3, (0.438502968245, 1.0)),
        (2, 3, (0.207659600802, 0.938508055280)),
        (8, 10, (0.490162471537, 0.943317848546)),
        (45, 100, (0.356145379795, 0.547553970026)),
        (1, 1000, (0.000176546371, 0.005642558598)),
    ] {
        assert_close(tally(passed, runs).wilson().unwrap(), expected);
    }
}

#[test]
fn wilson_holds_the_rate_and_narrows_with_more_sessions() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let sessions = random_tally(&mut rng, 200) + rng.bool().into();
        let (low, high) = sessions.wilson().unwrap();
        assert!([0.0, low, sessions.rate().unwrap(), high, 1.0].is_sorted(), "{sessions:?}");
        let (closer_low, closer_high) = (sessions + sessions).wilson().unwrap();
        assert!(closer_high - closer_low < high - low, "{sessions:?}");
    }
}

#[test]
fn exact_matches_scipy() {
    for (reference, arm, expected) in [
        // boschloo_exact, "less" and "greater"
        (tally(1, 1), tally(0, 1), (0.25, 1.0)),
        (tally(3, 3), tally(2, 3), (0.34375, 1.0)),
        (tally(3, 3), tally(0, 3), (0.015625, 1.0)),
        (tally(5, 5), tally(2, 5), (0.0309240452, 1.0)),
        (tally(12, 13), tally(6, 13), (0.0059573227, 0.9952167871)),
        (tally(4, 9), tally(11, 12), (0.9934245714, 0.0169243109)),
        (tally(25, 30), tally(18, 30), (0.0259711540, 0.9791332149)),
        (tally(2, 2), tally(5, 20), (0.0399049939, 1.0)),
        // fisher_exact
        (tally(40, 50), tally(30, 50), (0.0242908158, 0.9921915067)),
        (tally(800, 1000), tally(760, 1000), (0.0176003957, 0.9865912958)),
        (tally(3, 3), tally(200, 1000), (0.0081929581, 1.0)),
    ] {
        let result = exact(reference, arm);
        assert_close((result.p_worse, result.p_better), expected);
    }
}

#[test]
fn exact_decides_only_with_enough_sessions() {
    for (reference, arm, verdict) in [
        (tally(0, 0), tally(0, 0), Verdict::Unknown),
        (tally(50, 50), tally(0, 0), Verdict::Unknown),
        (tally(1, 1), tally(0, 1), Verdict::Unknown),
        (tally(2, 2), tally(0, 2), Verdict::Unknown),
        (tally(3, 3), tally(2, 3), Verdict::Unknown),
        (tally(3, 3), tally(0, 3), Verdict::Worse),
        (tally(0, 3), tally(3, 3), Verdict::Better),
        (tally(6, 6), tally(6, 6), Verdict::Unknown),
        (tally(7, 7), tally(7, 7), Verdict::Same),
        (tally(500, 1000), tally(490, 1000), Verdict::Same),
        (tally(1000, 1000), tally(0, 1000), Verdict::Worse),
    ] {
        assert_eq!(exact(reference, arm).verdict, verdict, "{reference:?} {arm:?}");
    }
}

#[test]
fn exact_seldom_raises_a_false_alarm_or_calls_a_change_the_same() {
    let equal = (1..=14).chain([20, 31]).map(|runs| (runs, runs));
    for (reference_runs, arm_runs) in equal.chain([(1, 20), (19, 2), (7, 12), (25, 9)]) {
        let chance = fixed_chances(reference_runs, arm_runs);
        for rate in (0..=211).map(|step| f64::from(step) / 211.0) {
            let (low, high) = (rate / 2.0, rate / 2.0 + 0.5);
            let errors = [
                chance(Verdict::Worse, rate, rate),
                chance(Verdict::Better, rate, rate),
                chance(Verdict::Same, high, low),
                chance(Verdict::Same, low, high),
            ];
            assert!(errors.iter().all(|&it| it <= 0.05), "{reference_runs}, {arm_runs} at {rate}: {errors:?}");
        }
    }
}

#[test]
fn exact_mirrors_when_passes_and_failures_trade_places() {
    let mut rng = Rng::with_seed(2);
    let flip = |it: Tally| tally(it.failed(), it.runs);
    for _ in 0..200 {
        let most = [5, 25, 1000][rng.usize(..3)];
        let (reference, arm) = (random_tally(&mut rng, most), random_tally(&mut rng, most));
        let (result, mirror) = (exact(reference, arm), exact(flip(reference), flip(arm)));
        assert_close((result.p_worse, result.p_better), (mirror.p_better, mirror.p_worse));
        match result.verdict {
            Verdict::Worse => assert!(arm.rate() < reference.rate()),
            Verdict::Better => assert!(arm.rate() > reference.rate()),
            verdict => assert_eq!(mirror.verdict, verdict, "{reference:?} {arm:?}"),
        }
    }
}

#[test]
fn the_detectable_drop_is_the_least_with_enough_power() {
    assert_eq!([0, 1, 2].map(detectable_drop), [None; 3]);
    for runs in [3, 5, 13, 31] {
        let chance = fixed_chances(runs, runs);
        let power = |drop: f64| {
            let rates = (0..=211).map(|step| (1.0 - drop) * f64::from(step) / 211.0);
            let powers = rates.map(|rate| chance(Verdict::Worse, (rate + drop).min(1.0), rate));
            powers.fold(1.0, f64::min)
        };
        let drop = detectable_drop(runs).unwrap();
        assert!(power(drop) >= 0.8 && power(drop - 0.01) < 0.8, "{runs}: {drop}");
    }
    let smallest_for_a_half = (3..).find(|&runs| detectable_drop(runs).unwrap() <= 0.5);
    assert_eq!(smallest_for_a_half, Some(13));
}

#[test]
fn stratified_matches_scipy() {
    // hypergeom.pmf of each scenario, convolved
    let result = stratified(&[
        (tally(1, 4), tally(3, 4)),
        (tally(0, 3), tally(2, 3)),
        (tally(5, 6), tally(4, 4)),
        (tally(2, 5), tally(2, 6)),
    ]);
    assert_close((result.p_worse, result.p_better), (0.9792640693, 0.1024329004));
    assert_eq!(result.verdict, Verdict::Unknown);
}

#[test]
fn stratified_decides_at_exactly_one_in_twenty() {
    assert_eq!(stratified(&[(tally(3, 3), tally(0, 3))]).verdict, Verdict::Worse);
    assert_eq!(stratified(&[(tally(0, 3), tally(3, 3))]).verdict, Verdict::Better);
    assert_eq!(stratified(&[(tally(0, 1), tally(1, 1)); 4]).verdict, Verdict::Unknown);
    assert_eq!(stratified(&[]).verdict, Verdict::Unknown);
}

#[test]
fn stratified_is_not_fooled_by_an_arm_that_ran_the_easy_scenario_more() {
    let (easy, hard) = ((tally(2, 2), tally(20, 20)), (tally(0, 20), tally(0, 2)));
    assert_eq!(exact(easy.0 + hard.0, easy.1 + hard.1).verdict, Verdict::Better);
    assert_eq!(stratified(&[easy, hard]).verdict, Verdict::Unknown);
}

#[test]
fn equal_arms_seldom_differ_across_random_suites() {
    let mut rng = Rng::with_seed(3);
    let mut alarms = [0; 2];
    for _ in 0..2000 {
        let mut pairs = Vec::new();
        for _ in 0..rng.u32(5..30) {
            let (rate, runs) = (rng.f64(), rng.u32(1..6));
            let mut sessions = || (0..runs).map(|_| rng.f64() < rate).collect::<Tally>();
            pairs.push((sessions(), sessions()));
        }
        let difference = |&(reference, arm): &(Tally, Tally)| arm.rate().unwrap() - reference.rate().unwrap();
        let differences: Vec<f64> = pairs.iter().map(difference).collect();
        alarms[0] += u32::from(stratified(&pairs).verdict == Verdict::Better);
        alarms[1] += u32::from(paired(&differences).verdict == Verdict::Worse);
    }
    assert!(alarms.iter().all(|count| (1..=100).contains(count)), "{alarms:?} of 2000");
}

#[test]
fn paired_matches_scipy() {
    // binomtest(wins, wins + losses), and ttest_1samp(differences, 0).confidence_interval()
    let rates = [1.0, 0.5, 0.5, 0.0, 1.0, -0.5, 0.25, 1.0];
    let scores = [12.0, -3.0, 40.0, 7.5, 22.0, 9.0, -15.0, 31.0, 4.0, 18.0, 2.0];
    let many: Vec<f64> = (0..10_000).map(|it| f64::from(it * 37 % 101) - 49.5).collect();
    for (differences, counts, interval, p_values) in [
        (&rates[..], (6, 1), (0.0158096459, 0.9216903541), (0.9921875, 0.0625)),
        (&scores, (9, 2), (1.1261816566, 22.0556365252), (0.994140625, 0.0327148438)),
        (&many, (5049, 4951), (-0.0765760004, 1.0665760004), (0.8389129001, 0.1660233654)),
    ] {
        let result = paired(differences);
        assert_eq!((result.wins, result.losses), counts);
        assert_close(result.interval.unwrap(), interval);
        assert_close((result.p_worse, result.p_better), p_values);
    }
}

#[test]
fn four_wins_of_four_are_not_enough() {
    let four = paired(&[1.0; 4]);
    assert_close((four.p_worse, four.p_better), (1.0, 0.0625));
    assert_eq!((four.scenarios, four.verdict), (4, Verdict::Unknown));
    assert_eq!(paired(&[1.0; 5]).verdict, Verdict::Better);
    assert_eq!(paired(&[-1.0; 5]).verdict, Verdict::Worse);
}

#[test]
fn paired_claims_no_certainty_that_it_lacks() {
    for differences in [&[][..], &[0.0; 50], &[0.1; 7], &[1.0, 1.0, 1.0, 0.9]] {
        assert_eq!(paired(differences).interval, None, "{differences:?}");
    }
    assert_eq!(paired(&[]).mean.to_string(), "0");
    assert_eq!(paired(&[0.1 + 0.2 - 0.3; 9]).wins, 0);
    for sign in [1.0, -1.0] {
        let mut outweighed = vec![sign; 12];
        outweighed.push(-90.0 * sign);
        assert_eq!(paired(&outweighed).verdict, Verdict::Unknown);
    }
}

#[test]
fn the_shipped_rules_meet_their_targets() {
    for (rule, most_sessions, alarms) in
        [(Rule::Guard, 6.0, &[Verdict::Worse][..]), (Rule::Compare, 10.0, &[Verdict::Worse, Verdict::Better])]
    {
        let (reference, arm) = rule.expected_sessions();
        assert!(reference + arm <= most_sessions, "{rule:?}: {reference} + {arm}");
        let endings = rule.endings();
        for &verdict in alarms {
            assert!(endings.false_alarms(verdict) <= 0.05, "{rule:?} {verdict}");
            assert!(endings.power(verdict) >= 0.8, "{rule:?} {verdict}");
            // The limits must also hold away from the edges at which they were set.
            for (high, low) in (0..=20).flat_map(|high| (0..high).map(move |low| (high, low))) {
                let mut rates = (f64::from(high) / 20.0, f64::from(low) / 20.0);
                if verdict == Verdict::Better {
                    rates = (rates.1, rates.0);
                }
                assert!(high - low < 10 || endings.chance(verdict, rates) >= 0.8, "{rule:?} {rates:?}");
                assert!(endings.chance(verdict, (rates.1, rates.0)) <= 0.05, "{rule:?} {rates:?}");
            }
        }
    }
}

#[test]
fn every_path_ends_within_bounds_with_a_verdict_that_fits_its_counts() {
    for rule in [Rule::Guard, Rule::Compare] {
        let endings = rule.endings();
        assert_close((endings.mean((0.3, 0.6), |_| 1.0), 0.0), (1.0, 0.0));
        for ending in endings.0 {
            let (reference, arm) = (ending.reference, ending.arm);
            let fits = match (rule, ending.verdict) {
                (_, Verdict::Worse) => arm.rate() < reference.rate(),
                (Rule::Compare, Verdict::Better) => arm.rate() > reference.rate(),
                (Rule::Guard, Verdict::NotWorse) | (Rule::Compare, Verdict::Same) => arm.passed > 0 || arm.runs >= 5,
                _ => false,
            };
            let bounded = [reference, arm].iter().all(|it| (1..=20).contains(&it.runs));
            assert!(fits && bounded, "{rule:?}: {reference:?} {arm:?} {}", ending.verdict);
        }
        assert_eq!(rule.next(tally(30, 30), tally(0, 30)), Next::Stop(Verdict::Unknown));
    }
}

#[test]
fn coin_flips_agree_with_the_exact_figures() {
    let mut rng = Rng::with_seed(4);
    let (rates, trials) = ((0.9, 0.5), 4000);
    for rule in [Rule::Guard, Rule::Compare] {
        let (mut worse, mut sessions) = (0, 0);
        for _ in 0..trials {
            let (mut reference, mut arm) = (Tally::default(), Tally::default());
            let verdict = loop {
                match rule.next(reference, arm) {
                    Next::RunReference => reference = reference + (rng.f64() < rates.0).into(),
                    Next::RunArm => arm = arm + (rng.f64() < rates.1).into(),
                    Next::Stop(verdict) => break verdict,
                }
            };
            worse += u32::from(verdict == Verdict::Worse);
            sessions += (reference + arm).runs;
        }
        let endings = rule.endings();
        let mean = |total| f64::from(total) / f64::from(trials);
        let expected = endings.mean(rates, |it| (it.reference + it.arm).runs.into());
        assert!((mean(worse) - endings.chance(Verdict::Worse, rates)).abs() < 0.03);
        assert!((mean(sessions) - expected).abs() < 0.4);
    }
}

#[test]
fn confirm_trades_power_for_sessions() {
    let (confirm, guard) = (expected_confirm_sessions(), Rule::Guard.expected_sessions());
    assert!(confirm.0 < guard.0 && confirm.1 < guard.1);
    let endings = confirm_endings();
    assert!(endings.false_alarms(Verdict::Worse) <= 0.05);
    // An arm that fell from 1 to 0.5 passes its one session half the time.
    assert!((0.45..0.5).contains(&endings.power(Verdict::Worse)));
}
