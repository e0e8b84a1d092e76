//! Laws that need more than one case's arguments, and proof that the laws of one case can fail.

use jagcheck::selftest::catalogue;
use jagcheck::{Answer, Dim, Memory, Shape, Target, Value, shape};
use jagcheck_reference::shape::{join, merge, refines};

#[test]
fn anonymous_shapes_form_a_lattice() {
    let dims = [Dim::Known(0), Dim::Known(1), Dim::Unknown];
    let mut shapes = vec![Shape::UNKNOWN, shape![]];
    shapes.extend(dims.iter().map(|a| Shape::from_iter([a.clone()])));
    shapes.extend(
        dims.iter().flat_map(|a| dims.iter().map(|b| Shape::from_iter([a.clone(), b.clone()]))),
    );
    let meet = |a: Option<&Shape>, b: Option<&Shape>| merge(a?, b?).ok();
    for (a, b) in shapes.iter().flat_map(|a| shapes.iter().map(move |b| (a, b))) {
        assert_eq!(refines(a, b) && refines(b, a), a == b);
        for c in &shapes {
            assert!(!(refines(a, b) && refines(b, c)) || refines(a, c));
            assert_eq!(join(&join(a, b), c), join(a, &join(b, c)));
            assert_eq!(
                meet(meet(Some(a), Some(b)).as_ref(), Some(c)),
                meet(Some(a), meet(Some(b), Some(c)).as_ref())
            );
            assert_eq!(refines(a, c) && refines(b, c), refines(&join(a, b), c));
            assert_eq!(refines(c, a) && refines(c, b), merge(a, b).is_ok_and(|it| refines(c, &it)));
        }
    }
}

/// Were one of these mistakes in the reference, and in the kernels too, the laws would still object.
#[test]
fn laws_alone_catch_faults_in_every_system() {
    let mistakes = [
        "an unknown rank does not learn the other's",
        "a size wins over an unknown",
        "unknown with 1 gives 1",
        "two different names give the first",
        "the outputs share one unknown",
        "an unknown axis is taken as the last",
        "each piece is copied as one block",
        "the padding is not written",
        "the values are multiplied by 0",
        "a row's splits are not rebased to 0",
        "int8 loses its sign",
        "a tuple comes back as a list",
        "a step past the length leaves no gaps",
        "the count is rounded towards zero, not down",
    ];
    let mut faults = catalogue();
    for mistake in mistakes {
        let fault = faults.iter_mut().find(|fault| fault.name() == mistake).unwrap();
        let subject = jagcheck::fuzz::Subject::all()
            .into_iter()
            .find(|it| it.ops().contains(&fault.op()))
            .unwrap();
        let mut random = fastrand::Rng::with_seed(0);
        let mut cases =
            (0..20_000).filter_map(|_| subject.case(&[(); 200].map(|()| random.u8(..))));
        let is_caught = cases.any(|case| {
            let answer: Option<Value> = match fault.answer(&case, &Memory::default()) {
                Answer::Ok(value) => Some(value),
                _ => None,
            };
            answer.is_some() && case.call.check_laws(answer.as_ref()).is_err()
        });
        assert!(is_caught, "{mistake}");
    }
}
