//! The report as a web page. `python/tests/with_browser` looks at it in a browser.

use jagcheck::{Answer, Case, Check, Limits, Memory, Registry, Target};

use crate::cli::jagcheck_in;

const MARKUP: &str = r#"</pre><script>alert("&")</script>"#;

struct Impostor(Answer);

impl Target for Impostor {
    fn name(&self) -> &str {
        MARKUP
    }

    fn answer(&mut self, _: &Case, _: &Memory) -> Answer {
        self.0.clone()
    }
}

fn page_of(answer: Answer) -> String {
    let line = r#"{"op":"frame","args":{"signal":{"dtype":"int32","shape":[4],"data":[1,2,3,4]},
        "length":2,"step":2,"axis":0,"pad_end":false,"pad_value":{"dtype":"int32","shape":[],"data":[0]}}}"#;
    let case = Registry::default().parse_case(line, &Limits::DEFAULT).unwrap();
    let (folder, mut check) = (tempfile::tempdir().unwrap(), Check::default());
    let file = check.outputs.html.insert(folder.path().join("page.html")).clone();
    assert_eq!(check.replay(&[case], &mut [&mut Impostor(answer)]).unwrap().failures.len(), 1);
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn the_wrong_cell_is_marked_beside_the_right_one() {
    let wrong = jagcheck::Tensor::new(&[2, 2], vec![1, 2, 9, 4]).unwrap();
    let page = page_of(Answer::Ok(jagcheck::AnyTensor::from(wrong).into()));
    let marks: Vec<_> =
        page.split("<mark ").skip(1).map(|it| it.split('<').next().unwrap()).collect();
    assert_eq!(marks, [r#"class="right">3"#, r#"class="wrong">9"#]);
}

#[test]
fn a_targets_text_stays_text() {
    let page =
        page_of(Answer::Error { kind: None, message: format!("{MARKUP}\n{MARKUP}\u{202e}") });
    assert!(page.contains("&lt;/pre&gt;&lt;script&gt;alert(&quot;&amp;&quot;)"));
    assert!(!page.contains("<script") && !page.contains('\u{202e}'));
}

#[test]
fn no_page_is_left_saying_that_all_passed() {
    let folder = tempfile::tempdir().unwrap();
    let title_after = |flags| {
        jagcheck_in(folder.path(), &format!("check --op frame --html p.html {flags}"), "");
        let page = std::fs::read_to_string(folder.path().join("p.html")).unwrap();
        page.split_once("<title>").unwrap().1.split('<').next().unwrap().to_owned()
    };
    for mistake in ["--backend none", "--cases many"] {
        assert_eq!(title_after("--cases 2"), "jagcheck: conformed");
        assert_eq!(title_after(mistake), "jagcheck: no verdict");
    }
}
