//! The report as JUnit XML: a suite for each target, with a test for each op.

use std::io::{Result, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::failure::printable;
use super::{OpReport, Report};

pub fn write(report: &Report, out: impl Write) -> Result<()> {
    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = xml
        .create_element("testsuites")
        .with_attributes([("name", "jagcheck"), ("time", &format!("{:.3}", report.seconds))]);
    suites.write_inner_content(|xml| {
        (0..report.targets.len()).try_for_each(|target| write_suite(report, target, xml))
    })?;
    xml.into_inner().write_all(b"\n")
}

fn write_suite(report: &Report, target: usize, xml: &mut Writer<impl Write>) -> Result<()> {
    let name = printable(&report.targets[target]);
    let is_skipped = |op: &OpReport| op.tallies[target].unsupported == op.cases;
    let count = |counts: &dyn Fn(&OpReport) -> bool| {
        report.ops.iter().filter(|op| counts(op)).count().to_string()
    };
    let suite = xml.create_element("testsuite").with_attributes([
        ("name", &*name),
        ("tests", &count(&|_| true)),
        ("failures", &count(&|op| op.tallies[target].failed > 0)),
        ("skipped", &count(&is_skipped)),
    ]);
    suite.write_inner_content(|xml| {
        report.ops.iter().try_for_each(|op| {
            let failures = report
                .failures
                .iter()
                .filter(|it| it.target == report.targets[target] && it.case.call.op() == op.op);
            let (titles, texts): (Vec<_>, String) =
                failures.map(|it| (it.title(), format!("{it}\n"))).unzip();
            let test = xml
                .create_element("testcase")
                .with_attributes([("classname", &*name), ("name", op.op)]);
            match titles.first() {
                Some(title) => test.write_inner_content(|xml| {
                    let failure =
                        xml.create_element("failure").with_attribute(("message", &**title));
                    failure.write_text_content(BytesText::new(&texts)).map(drop)
                }),
                None if is_skipped(op) => test.write_inner_content(|xml| {
                    xml.create_element("skipped").write_empty().map(drop)
                }),
                None => test.write_empty(),
            }
            .map(drop)
        })
    })?;
    Ok(())
}
