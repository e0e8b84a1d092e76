//! A program for `--command`. It is this test binary, run again, and logs all that it hears and says.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{Write, stdin};

use jagcheck::{Answer, AnyTensor, DType, Element, Limits, Registry, Tensor, with_element};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::release::{Release, parse};

/// JSON Lines of [`Exchange`].
pub const LOG: &str = "program.log";
const SCRIPT: &str = "program.json";

#[derive(Serialize, Deserialize)]
pub enum Replies {
    /// The reference's answers.
    Right,
    /// A failure, whatever the case.
    Failing,
    /// Those in this file of exchanges. Any other request ends the program, as does a null reply.
    From(String),
}

#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub request: Box<RawValue>,
    /// Without its id.
    pub reply: Box<RawValue>,
}

impl Release {
    /// The hellos that the release knew. One that names no ops has all of that release's.
    pub fn hellos(&self) -> Vec<Value> {
        let ops = self.read("protocol/ops.txt");
        let mut hellos = self.json_lines("protocol/hellos.jsonl");
        for hello in &mut hellos {
            hello.as_object_mut().unwrap().entry("ops").or_insert(ops.lines().collect());
        }
        hellos
    }

    /// Sets up the program whose hello has this name, and gives the flag that runs it.
    pub fn program(&self, name: &str, replies: Replies) -> String {
        let hello = self.hellos().into_iter().find(|hello| hello["name"] == name).unwrap();
        self.write(SCRIPT, &json!([hello, replies]).to_string());
        self.write(LOG, "");
        let executable = std::env::current_exe().unwrap();
        let executable = shlex::try_quote(executable.to_str().unwrap()).unwrap();
        // The test runner's own words go to standard output.
        let command = "--exact program::serve --ignored --nocapture 3>&1 >/dev/null";
        self.write("program.sh", &format!("RUST_BACKTRACE=0 exec {executable} {command}"));
        "--command 'sh program.sh'".into()
    }
}

pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_else(|| panic!("{string} is not a string"))
}

/// What makes two requests the same. Neither their ids nor the order of their keys does.
pub fn identity(request: &Value) -> String {
    let mut request = request.as_object().unwrap().clone();
    request.remove("id");
    Value::from(request).to_string()
}

#[test]
#[ignore = "it is the program that other tests check, and runs only in their folders"]
fn serve() {
    let (hello, replies): (Value, Replies) =
        serde_json::from_str(&fs::read_to_string(SCRIPT).unwrap()).unwrap();
    let mut known = HashMap::new();
    if let Replies::From(file) = &replies {
        for line in fs::read_to_string(file).unwrap().lines() {
            let Exchange { request, reply } = serde_json::from_str(line).unwrap();
            known.insert(identity(&parse(request.get())), reply);
        }
    }
    let [mut out, mut log] =
        ["/dev/fd/3", LOG].map(|it| OpenOptions::new().append(true).open(it).unwrap());
    out.write_all(format!("{hello}\n").as_bytes()).unwrap();
    for (number, line) in stdin().lines().map(Result::unwrap).enumerate() {
        let request = parse(&line);
        let id = text(&request["id"]);
        let reply = match replies {
            // A program that is sent bytes may answer in either form.
            Replies::Right if hello["raw_bytes"] == true && number % 2 == 0 => {
                replace_flat_objects(&right_answer(&line), with_hex)
            }
            Replies::Right => right_answer(&line),
            Replies::Failing => r#"{"failed":{"symptom":"wrong_value","detail":"always"}}"#.into(),
            Replies::From(_) => match known.get(&identity(&request)) {
                Some(reply) => reply.get().to_owned(),
                None => panic!("the release never sent {line}"),
            },
        };
        let fields = reply.strip_prefix('{').expect("this reply is a crash");
        log.write_all(format!("{{\"request\":{line},\"reply\":{reply}}}\n").as_bytes()).unwrap();
        out.write_all(format!("{{\"id\":{id:?},{fields}\n").as_bytes()).unwrap();
    }
}

fn right_answer(request: &str) -> String {
    let case = Registry::default()
        .parse_case(&replace_flat_objects(request, with_data), &Limits::DEFAULT)
        .unwrap();
    serde_json::to_string(&Answer::from(case.call.reference(&Limits::DEFAULT))).unwrap()
}

/// A `Value` would sort a nest's keys and drop repeated ones, so tensors are replaced in the text.
fn replace_flat_objects(json: &str, replace: fn(&str) -> Option<String>) -> String {
    let pieces = json.split_inclusive('}').map(|piece| {
        let (before, object) = piece.split_at(piece.rfind('{').unwrap_or(0));
        format!("{before}{}", replace(object).as_deref().unwrap_or(object))
    });
    pieces.collect()
}

fn with_hex(object: &str) -> Option<String> {
    let tensor: AnyTensor = serde_json::from_str(object).ok()?;
    let hex = hex::encode(tensor.as_bytes()?);
    Some(
        json!({"dtype": tensor.dtype().to_string(), "shape": tensor.shape(), "hex": hex})
            .to_string(),
    )
}

fn with_data(object: &str) -> Option<String> {
    let object: Value = serde_json::from_str(object).ok()?;
    let dtype: DType = object["dtype"].as_str()?.parse().unwrap();
    let bytes = hex::decode(object["hex"].as_str()?).unwrap();
    let shape = Vec::<usize>::deserialize(&object["shape"]).unwrap();
    let tensor: AnyTensor = with_element!(dtype, T => {
        let data = bytes.chunks(size_of::<T>()).map(|it| T::from_bytes(it).unwrap());
        Tensor::new(&shape, data.collect()).unwrap().into()
    });
    Some(serde_json::to_string(&tensor).unwrap())
}
