//! Users' text in a report: it stays text in a terminal, a shell command or Rust source, and the
//! secrets of a command line are masked.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

/// Text from a case or a target must not move a terminal's cursor or reorder its line.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match is_printable(letter) {
        true => letter.to_string(),
        false => letter.escape_debug().to_string(),
    };
    text.chars().map(shown).collect()
}

/// The same, but with its line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line) + "\n").collect()
}

fn is_printable(letter: char) -> bool {
    // After another character, a combining mark is not escaped.
    let pair = String::from_iter(['a', letter]);
    matches!(letter, '"' | '\'' | '\\') || pair.escape_debug().count() == 2
}

/// One word of a POSIX shell command, on one line and with only printable characters.
pub fn shell_word(word: &OsStr) -> String {
    let plain = word.to_str().filter(|text| text.chars().all(is_printable));
    if let Some(quoted) = plain.and_then(|text| shlex::try_quote(text).ok()) {
        return quoted.into();
    }
    // Not every `sh` has `$'…'`, but each has `printf`.
    let spelled = |&byte: &u8| match byte {
        b'\n' => r"\n".into(),
        b' '..=b'~' if !br"%\'-".contains(&byte) => char::from(byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    };
    format!(r#""$(printf '{}')""#, word.as_bytes().iter().map(spelled).collect::<String>())
}

/// A raw string if one can hold `text` as it is, since JSON is full of quotes.
pub fn string_literal(text: &str) -> String {
    let hashes =
        ["#", "##", "###"].into_iter().find(|hashes| !text.contains(&format!("\"{hashes}")));
    match hashes.filter(|_| printable(text) == text) {
        Some(hashes) => format!("r{hashes}\"{text}\"{hashes}"),
        None => format!("{text:?}"),
    }
}

/// A name is that of a secret if one of its words ends like this.
const TELLING_ENDS: &str = "key token secret pass password passwd passphrase pwd auth authorization credentials cookie bearer";

/// A shorter value turns up in a program's output by chance, and is left there.
const LEAST_MASKED_BYTES: usize = 6;

/// The values that were taken out of a command.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The command with a variable in place of each secret, so that it runs again once those are set.
    ///
    /// A secret is the value of a variable such as `NAME=…`, unless it is a short number or a search
    /// path; the value of a flag such as `--token`; a password in a URL; or a bearer token.
    pub fn take_from(command: &str) -> (String, Self) {
        let (mut shown, mut values, mut copied) = (String::new(), Vec::new(), 0);
        for (at, _) in command.char_indices() {
            let found = if at < copied { None } else { secret_at(command, at) };
            let Some((name, span)) = found else { continue };
            let value = &command[span.clone()];
            if !value.is_empty() && !is_variable(value) {
                shown += &format!("{}${{{name}:?}}", &command[copied..span.start]);
                values.extend(shlex::split(value).into_iter().flatten().chain([value.into()]));
                copied = span.end;
            }
        }
        values.retain(|value| value.len() >= LEAST_MASKED_BYTES);
        values.sort_by_key(|value| usize::MAX - value.len());
        (shown + &command[copied..], Self(values))
    }

    /// For what the program has printed.
    pub fn masked(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, value| text.replace(value, "***"))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// If a name starts here and a secret follows it, a variable for that and where it lies.
fn secret_at(command: &str, at: usize) -> Option<(String, Range<usize>)> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let (before, rest) = command.split_at(at);
    if before.ends_with(is_in_name) {
        return None;
    }
    let (name, after) = rest.split_at(rest.find(|letter| !is_in_name(letter))?);
    let start = at + name.len() + 1;
    if let Some(address) = after.strip_prefix("://") {
        let host = address.split(|letter: char| letter.is_whitespace() || letter == '/').next()?;
        return Some(("LOGIN".into(), start + 2..start + 2 + host.rfind('@')?));
    }
    let is_telling = name.split(['-', '_']).any(ends_tellingly);
    let takes_next_word = name.starts_with('-') || name == "Bearer";
    let quote = opening_quote(before);
    let (start, is_secret) = match after.chars().next()? {
        '=' => (start, is_telling || is_upper_case(name)),
        // The whole of a quoted header, such as "X-Api-Key: …".
        ':' if quote.is_some() && after.starts_with(": ") => (start + 1, is_telling),
        ' ' if takes_next_word && !after.trim_start().starts_with('-') => {
            (command.len() - after.trim_start().len(), is_telling)
        }
        _ => return None,
    };
    let span = start..start + word_length(&command[start..], quote);
    let variable = name.trim_start_matches('-').replace('-', "_");
    let variable =
        if name.contains('-') || takes_next_word { variable.to_uppercase() } else { variable };
    (is_secret && !is_setting(name, &command[span.clone()])).then_some((variable, span))
}

fn ends_tellingly(word: &str) -> bool {
    TELLING_ENDS.split(' ').any(|end| word.to_lowercase().ends_with(end))
}

fn is_upper_case(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_uppercase() || letter == '_')
        && !name.contains(|letter: char| letter.is_ascii_lowercase() || letter == '-')
}

/// Whether it is plainly no secret: a search path, or a few short numbers.
fn is_setting(name: &str, value: &str) -> bool {
    let first = value.split(' ').next().unwrap_or_default();
    let is_short = |number: &str| number.len() <= 4 && number.parse::<u16>().is_ok();
    let is_numbers = first.len() <= 16 && first.split(',').all(is_short);
    !ends_tellingly(name) && (is_numbers || name.ends_with("PATH"))
}

/// The quote that this text ends with, unless it starts a script, as in `sh -c '`.
fn opening_quote(before: &str) -> Option<char> {
    let quote = before.chars().next_back().filter(|letter| "'\"".contains(*letter))?;
    let flag = before[..before.len() - 1].split_whitespace().next_back().unwrap_or_default();
    (!(flag.starts_with('-') && flag.ends_with('c'))).then_some(quote)
}

/// How far one word of the shell goes. Where its name came just after a `quote`, it goes up to the next.
fn word_length(text: &str, quote: Option<char>) -> usize {
    let (mut closers, mut is_escaped) = (Vec::new(), false);
    for (at, letter) in text.char_indices() {
        let is_end =
            quote.map_or(letter.is_whitespace() || ";&|<>)".contains(letter), |it| it == letter);
        match (closers.last().copied(), letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(closer), _) if closer == letter => _ = closers.pop(),
            (Some('\''), _) => {}
            (_, '\\') => is_escaped = true,
            (None, _) if is_end => return at,
            (_, '(') if text[..at].ends_with('$') => closers.push(')'),
            // A quote that is never closed is the end of one that began before the name.
            (None | Some(')'), '\'' | '"' | '`') if text[at + 1..].contains(letter) => {
                closers.push(letter)
            }
            (None, '\'' | '"') => return at,
            _ => {}
        }
    }
    text.len()
}

/// Whether it only names a variable, as what has been masked does.
fn is_variable(value: &str) -> bool {
    let name = value.trim_matches('"').strip_prefix('$').unwrap_or("!");
    let name = name.trim_start_matches('{').trim_end_matches(['}', '?', ':']);
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

#[cfg(test)]
mod tests {
    use super::Secrets;
    use super::*;

    #[test]
    fn no_text_can_end_a_literal_early() {
        assert_eq!(string_literal(r#"["n"]"#), r##"r#"["n"]"#"##);
        assert_eq!(string_literal(r##"["#0"]"##), r###"r##"["#0"]"##"###);
        assert_eq!(string_literal("\"\u{202e}"), r#""\"\u{202e}""#);
    }

    #[test]
    fn a_shell_reads_each_word_back() {
        let words: [&[u8]; _] = [
            "हिन्दी e\u{301}".as_bytes(),
            "-a\nb\t\u{1b}[2J \u{202e}%s\\n'$(false)`false`\"".as_bytes(),
            b"\xff!*",
        ];
        for word in words {
            let quoted = shell_word(OsStr::from_bytes(word));
            assert_eq!(printable(&quoted), quoted);
            let command = format!("printf %s {quoted}");
            let output = std::process::Command::new("sh").args(["-c", &command]).output();
            assert_eq!(output.unwrap().stdout, word);
        }
        assert_eq!(printable("हिन्दी e\u{301}"), "हिन्दी e\u{301}");
    }

    #[test]
    fn each_form_of_secret_becomes_a_variable() {
        let forms = [
            ("API_KEY=hunter2 prog", "API_KEY=${API_KEY:?} prog"),
            ("A='hunter2 b' B=\"c hunter2\" prog", "A=${A:?} B=${B:?} prog"),
            (
                "cd x && export hf_token=hunter2; prog",
                "cd x && export hf_token=${hf_token:?}; prog",
            ),
            ("env PIN_KEY=1234 X=a\\ hunter2 prog", "env PIN_KEY=${PIN_KEY:?} X=${X:?} prog"),
            ("X=$(echo hunter2) prog", "X=${X:?} prog"),
            (
                "docker run -e 'X=a hunter2' --env=Y=hunter2 it",
                "docker run -e 'X=${X:?}' --env=Y=${Y:?} it",
            ),
            ("sh -c 'X=hunter2 prog'", "sh -c 'X=${X:?} prog'"),
            ("sh -c 'cd x; X=hunter2'", "sh -c 'cd x; X=${X:?}'"),
            (
                "prog --api-key hunter2 --password=hunter2",
                "prog --api-key ${API_KEY:?} --password=${PASSWORD:?}",
            ),
            ("prog https://me:hunter2@host/a@b", "prog https://${LOGIN:?}@host/a@b"),
            ("prog 'http://host/?a=1&token=hunter2'", "prog 'http://host/?a=1&token=${token:?}'"),
            (
                "prog -H 'Authorization: Bearer hunter2'",
                "prog -H 'Authorization: ${Authorization:?}'",
            ),
        ];
        for (command, expected) in forms {
            let (shown, secrets) = Secrets::take_from(command);
            assert_eq!(shown, expected);
            assert!(!secrets.masked(&format!("+ {command}")).contains("hunter2"), "{command}");
            assert_eq!(Secrets::take_from(&shown).0, shown);
        }
    }

    #[test]
    fn settings_that_are_plainly_no_secret_stay() {
        let command = r#"OMP_NUM_THREADS=1 GPUS=0,1 PYTHONPATH=src KEY="$KEY" é n=3 prog --num-tokens 64 --key-heads=8 --auth -v "N=1 prog""#;
        assert_eq!(Secrets::take_from(command).0, command);
    }
}
