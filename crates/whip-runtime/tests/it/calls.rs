use std::future::{pending, ready};

use whip_runtime::{Answers, Calls};

type Numbers = Calls<u32, &'static str>;

#[test]
fn an_answer_is_kept_and_a_failure_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("calls.sqlite");
    let mut calls = Numbers::open(&store).unwrap();
    assert_eq!(calls.call("a", ready(Err("busy"))).unwrap(), Err("busy"));
    assert_eq!(calls.call("a", ready(Ok(1))).unwrap(), Ok(1));
    calls.close().unwrap();
    assert_eq!(Numbers::open(&store).unwrap().call("a", ready(Ok(2))).unwrap(), Ok(1));

    let mut answers = Answers::<u32>::open(&store).unwrap();
    let [(call, key)] = answers.list().unwrap().try_into().unwrap();
    assert_eq!((key.as_str(), answers.get(Answers::<u32>::name(&key)).unwrap()), ("a", Some(1)));
    answers.forget(&[call]).unwrap();
    assert_eq!(Numbers::open(&store).unwrap().call("a", ready(Ok(3))).unwrap(), Ok(3));
}

#[test]
fn a_call_that_was_cut_off_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("calls.sqlite");
    let mut calls = Numbers::open(&store).unwrap();
    calls.start("slow", pending());
    calls.start("quick", ready(Ok(1)));
    assert_eq!(calls.wait().unwrap(), Some(("quick".into(), Ok(1))));
    drop(calls);
    assert_eq!(Numbers::open(&store).unwrap().call("slow", ready(Ok(2))).unwrap(), Ok(2));
}
