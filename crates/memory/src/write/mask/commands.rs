//! Secrets that are a word of a command or a statement, with no sign before them: `--password …`,
//! `mysql -p…`, `ENV DB_PASSWORD …`, `IDENTIFIED BY '…'`, and the lines of `.netrc` and `.pgpass`.

use std::ops::Range;

use super::{
    Secret, is_among,
    names::{self, Name},
    place_of,
    shapes::{is_capitals, is_number, is_password_like, parts},
    values::{Syntax, Value, is_placeholder, is_remark, is_strong},
};

/// How a program takes a password after a flag of one letter.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// Only joined to the flag, as in `-psecret`.
    Joined,
    /// Joined to the flag, or as the next word.
    Either,
    /// As `user:password`, or Samba's `user%password`.
    WithUser,
}

/// The flag by which `program` takes a password.
fn password_flag(program: &str) -> Option<(&'static str, Takes)> {
    Some(match program {
        "mysql" | "mysqldump" | "mysqladmin" | "mysqlimport" | "mariadb" | "mariadb-dump"
        | "7z" | "7za" | "rar" | "unrar" => ("-p", Takes::Joined),
        "sshpass" | "mongo" | "mongosh" | "mongodump" | "mongorestore" | "cqlsh"
        | "cypher-shell" => ("-p", Takes::Either),
        "sqlcmd" | "bcp" | "zip" | "unzip" | "mosquitto_pub" | "mosquitto_sub" | "ipmitool" => {
            ("-P", Takes::Either)
        }
        "ssh-keygen" => ("-N", Takes::Either),
        "redis-cli" | "valkey-cli" => ("-a", Takes::Either),
        "ldapsearch" | "ldapadd" | "ldapmodify" | "ldapwhoami" => ("-w", Takes::Either),
        "curl" => ("-u", Takes::WithUser),
        "http" | "https" | "xh" => ("-a", Takes::WithUser),
        "smbclient" => ("-U", Takes::WithUser),
        _ => return None,
    })
}

/// Programs whose `login` takes a password after `-p`.
const LOGIN_PROGRAMS: &str = "docker podman buildah skopeo nerdctl oras registry az oc cf";

/// Words after which come a setting's name and then its value.
const SETTERS: &str = "set setx setenv config --global --local -x -gx -Ux #define";

/// What has been seen of one command.
#[derive(Default)]
struct Command<'a> {
    /// The flag by which its program takes a password.
    flag: Option<(&'static str, Takes)>,
    /// Whether it is SQL that makes or changes an account, or `nmcli`, where `password` is a keyword.
    has_password_keyword: bool,
    /// Its latest words, the last first.
    earlier: [&'a str; 4],
}

/// Adds the secrets in the commands and statements of `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut command = Command::default();
    let mut end = 0;
    for line in text.lines() {
        if let Some(place) = pgpass_line(line, text) {
            found.push(Secret::likely(place, "password"));
        }
        for (index, word) in line.split_ascii_whitespace().enumerate() {
            if matches!(word, "|" | "&&" | "||" | ";") {
                command.flag = None;
            }
            if place_of(word, text).start >= end
                && let Some(place) = command.secret_at(text, word, index == 0)
            {
                end = place.end;
                found.push(Secret::likely(place, "password"));
            }
            command.note(word);
        }
        // The earlier words stay, since an entry of `.netrc` and SQL may take several lines.
        if !line.trim_end().ends_with('\\') {
            command.flag = None;
            command.has_password_keyword = false;
        }
    }
}

impl<'a> Command<'a> {
    /// Takes in the next word of the command.
    fn note(&mut self, word: &'a str) {
        let program = word.rsplit(['/', '`', '(', '"', '\'']).next().unwrap_or(word);
        // In `sshpass -p … mysql`, the later program takes the later flags.
        self.flag = password_flag(program).or(self.flag);
        if word == "login" && is_among(self.earlier[0], LOGIN_PROGRAMS) {
            self.flag = Some(("-p", Takes::Either));
        }
        if word == "secret" && self.earlier[0] == "gh" {
            self.flag = Some(("--body", Takes::Either));
        }
        if matches!(program, "ssh" | "scp" | "rsync") {
            self.flag = None;
        }
        let is_sql_verb =
            ["create", "alter"].iter().any(|verb| self.earlier[0].eq_ignore_ascii_case(verb));
        self.has_password_keyword |=
            program == "nmcli" || (is_sql_verb && is_among(word, "user role login"));
        self.earlier.rotate_right(1);
        self.earlier[0] = word;
    }

    /// The secret in `word`, or the one that it announces.
    fn secret_at(&self, text: &str, word: &str, starts_line: bool) -> Option<Range<usize>> {
        if word.starts_with('-') {
            return self.after_program_flag(text, word).or_else(|| after_named_flag(text, word));
        }
        let next = || Value::at(text, place_of(word, text).end);
        if word.starts_with("pass:") && self.earlier[0].starts_with("-pass") {
            return literal(text, &Value::at(text, place_of(word, text).start + "pass:".len()));
        }
        if word.ends_with("ConvertTo-SecureString") {
            let value = next();
            return literal(text, &value).filter(|_| value.is_quoted());
        }
        // The password follows the user in `net user NAME …` and `htpasswd -b FILE NAME …`.
        let [previous, second, third, _] = self.earlier;
        let is_net_user = second == "net" && previous == "user";
        let is_htpasswd = third == "htpasswd" && second.starts_with('-') && second.contains('b');
        if is_net_user || is_htpasswd {
            return literal(text, &next());
        }
        if previous == "sqlplus" {
            let (_, password) = word.split('@').next()?.split_once('/')?;
            return (password.len() >= 4 && !is_placeholder(password))
                .then(|| place_of(password, text));
        }
        if word == "echo" {
            let value = next();
            let readers = ["--password-stdin", "sudo -S", "chpasswd", "--with-token"];
            let is_read = value.rest.trim_start().starts_with('|')
                && readers.iter().any(|reader| value.rest.contains(reader));
            return literal(text, &value).filter(|_| is_read);
        }
        if word.eq_ignore_ascii_case("by")
            && self.earlier.iter().any(|word| is_among(word, "identified"))
        {
            let value = next();
            let is_sql = word == "BY" || self.has_password_keyword || value.rest.starts_with(';');
            let is_password = value.is_quoted() || is_password_like(value.text);
            return literal(text, &value).filter(|_| is_sql && is_password);
        }
        self.after_name(text, word, starts_line)
    }

    /// The password after `word`, if that is the flag by which this program takes one.
    fn after_program_flag(&self, text: &str, word: &str) -> Option<Range<usize>> {
        let (flag, takes) = self.flag?;
        let is_long_user = takes == Takes::WithUser && is_among(word, "--user --proxy-user --auth");
        let flag = if is_long_user { word } else { flag };
        let joined = word.strip_prefix(flag)?;
        if takes == Takes::Joined && joined.is_empty() {
            return None;
        }
        let value = Value::at(text, place_of(joined, text).start);
        if takes == Takes::WithUser {
            let (_, password) = value.text.split_once([':', '%'])?;
            let is_password =
                password.len() >= 4 && !is_placeholder(password) && password != "pass";
            return is_password.then(|| place_of(password, text).start..value.place(text).end);
        }
        // `docker run --name mysql -p3306:3306` publishes a port.
        let is_mapping = value.text.contains(':')
            && value.text.trim_end_matches("/tcp").split([':', '.']).all(is_number);
        let is_port = is_mapping || (is_number(value.text) && value.text.len() <= 5);
        literal(text, &value).filter(|_| !is_port && !value.text.starts_with('-'))
    }

    /// The value after `word`, where that is the name of a secret and stands as a setting does.
    fn after_name(&self, text: &str, word: &str, starts_line: bool) -> Option<Range<usize>> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-./:".contains(c);
        if word.len() > 80 || !word.chars().all(is_name) || word.ends_with([':', '.']) {
            return None;
        }
        let name = names::of_identifier(names::last_identifier(word))?;
        let value = Value::at(text, place_of(word, text).end);
        let [previous, second, third, fourth] = self.earlier;
        let is_last = value.stands_alone() || value.rest.starts_with(['`', ';', '"']);
        let is_compound = parts(word).count() > 1 || is_capitals(word);

        // In `.netrc`, the password comes after the login or before it.
        let follows_login =
            second == "login" && (is_last || fourth == "machine" || third == "default");
        let follows_machine = second == "machine"
            && ((is_last && previous.contains('.'))
                || value.rest.trim_start().starts_with("login "));
        let is_netrc = word == "password" && (follows_login || follows_machine);
        let is_sql = word.eq_ignore_ascii_case("password")
            && if value.is_quoted() {
                self.has_password_keyword || word == "PASSWORD"
            } else {
                self.has_password_keyword && is_last && is_password_like(value.text)
            };
        let is_docker_env = previous.ends_with("ENV") && is_compound;
        let is_set = is_among(previous, SETTERS)
            && ((is_compound && is_last && !is_remark(value.text))
                || (is_compound && second == "configure")
                || is_strong(value.text));
        let is_directive = is_among(word, "requirepass masterauth rootpw bindpw") && is_last;
        let is_quoted_password = name == Name::Password && value.is_quoted();
        let is_own_line = starts_line && is_last && (is_quoted_password || is_strong(value.text));

        // As in a note: "Admin password - …".
        if name == Name::Password && matches!(value.text, "-" | "–" | "—") {
            let value = Value::at(text, place_of(value.text, text).end);
            return value.is_secret(name.weakened(), Syntax::Open).then(|| value.place(text));
        }

        let is_setting =
            is_netrc || is_sql || is_docker_env || is_set || is_directive || is_own_line;
        (is_setting && value.is_secret(name, Syntax::Literal)).then(|| value.place(text))
    }
}

/// The place of `value`, which stands where only a password would, unless it is a placeholder.
fn literal(text: &str, value: &Value) -> Option<Range<usize>> {
    value.is_secret(Name::Password, Syntax::Literal).then(|| value.place(text))
}

/// The value after a flag such as `--password` or `--api-key`.
fn after_named_flag(text: &str, flag: &str) -> Option<Range<usize>> {
    let is_flag =
        flag.len() <= 40 && flag.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    if !is_flag || flag.ends_with("-stdin") || flag.starts_with("--no-") || flag.contains("ask") {
        return None;
    }
    let name = names::of_identifier(flag)?;
    let value = Value::at(text, place_of(flag, text).end);
    // "Pass --password before the host" holds none.
    let is_before_flag = value.rest.starts_with(" -");
    let is_argument = value.is_quoted()
        || is_password_like(value.text)
        || is_before_flag
        || value.rest.is_empty();
    let syntax =
        if is_before_flag && name == Name::Password { Syntax::Literal } else { Syntax::Open };
    let is_metavariable = is_capitals(value.text) && !is_password_like(value.text);
    let is_secret = is_argument && !is_metavariable && !value.text.starts_with('-');
    (is_secret && value.is_secret(name, syntax)).then(|| value.place(text))
}

/// The password in `host:port:database:user:password`.
fn pgpass_line(line: &str, text: &str) -> Option<Range<usize>> {
    let mut fields = line.trim().splitn(5, ':');
    let port = fields.nth(1)?;
    let user = fields.nth(1)?;
    let password = fields.next()?;
    let is_entry = (port == "*" || (port.len() == 4 && port.ends_with("432")))
        && user.starts_with(char::is_alphabetic)
        && !line.trim().contains(' ');
    (is_entry && password.len() >= 4 && !is_placeholder(password)).then(|| place_of(password, text))
}
