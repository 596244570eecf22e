//! Names that announce a secret, such as `DB_PASSWORD`, `apiKey` or `Passwort`.

use super::{
    before, is_among,
    shapes::{is_capitals, is_number, parts},
    trailing,
};

/// How surely a name is that of a secret. The less sure it is, the more its value must look like one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    /// A password, which may be any word.
    Password,
    /// A password that a phrase names, such as "password for the router". A plain word after it
    /// may go on with the sentence.
    PasswordInProse,
    /// A secret that a program is given, such as `api_key` or `client_secret`.
    Secret,
    /// It may be about something else, as `token` and `PASS` may.
    Doubtful,
    /// Any other key, which mostly is no secret.
    Key,
}

impl Name {
    /// What it counts for where its value does not follow it directly.
    pub fn weakened(self) -> Self {
        match self {
            Self::Password | Self::PasswordInProse => Self::PasswordInProse,
            Self::Secret | Self::Doubtful => Self::Doubtful,
            Self::Key => Self::Key,
        }
    }
}

/// No more than this is looked at before a value to find its name.
const NAME_BYTES: usize = 80;

/// How the word for a password ends, in English and in other languages.
#[rustfmt::skip]
const PASSWORD_ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "pass phrase", "passcode", "pwd", "psw", "pswd", "passwort",
    "kennwort", "mot de passe", "mot_de_passe", "motdepasse", "contraseña", "contrasena", "senha",
    "palavra-passe", "wachtwoord", "lösenord", "passord", "adgangskode", "kodeord", "salasana",
    "hasło", "haslo", "heslo", "jelszó", "parola", "parolă", "şifre", "şifresi", "lozinka", "geslo",
    "contrasenya", "kata sandi", "kata laluan", "mật khẩu", "пароль", "парола", "κωδικός",
    "κωδικός πρόσβασης", "密码", "密碼", "口令", "パスワード", "暗証番号", "비밀번호", "암호", "पासवर्ड",
    "كلمة المرور", "كلمة السر", "رمز عبور", "סיסמה", "סיסמא", "รหัสผ่าน",
];

/// Words for a key or a token in other languages. They have everyday meanings too.
#[rustfmt::skip]
const DOUBTFUL_ENDINGS: &[&str] = &[
    "密钥", "密鑰", "秘钥", "令牌", "トークン", "キー", "토큰", "токен", "ключ", "секрет", "schlüssel",
    "geheimnis", "clé", "clé api", "jeton", "clave", "chave", "secreto", "segredo",
];

// The words that settle what a following "key", "token" or "pass" means.
const BEFORE_SECRET_KEY: &str = "api access secret private priv auth app application client consumer \
    master encryption signing license licence account subscription service admin shared preshared wifi wi-fi wlan wpa wpa2";
const BEFORE_SECRET_TOKEN: &str = "api access auth oauth refresh bearer bot secret private personal \
    session security admin deploy vault github gitlab slack npm";
const BEFORE_PASSWORD_PASS: &str = "db database user admin root smtp mail email mysql pg postgres \
    redis ftp ssh auth proxy wifi key store login ldap sudo become default";
/// A language model's tokens, a parser's, and cursors.
const BEFORE_PUBLIC_TOKEN: &str = "pad eos bos unk sep cls mask max min num next prev page start end \
    stop design cancel cancellation continuation sync";
const BEFORE_PUBLIC_KEY: &str = "pub public publishable site cache sort primary foreign partition \
    idempotency host row object s3 verifying verification routing issue project";
/// After these, a name is about a secret and does not hold one, as in `TOKEN_URL`.
const ABOUT_A_SECRET: &str = "id ids name names file path dir url uri endpoint ttl expiry expires \
    expiration lifetime timeout type kind algorithm length len size count limit policy field label \
    header prefix arn ref version address env var command cmd prompt regex pattern format at usage";

/// Whether `identifier` has three letters in a row of some word that [`of_last_word`] knows. This
/// spares most identifiers from being taken apart.
fn has_clue(identifier: &str) -> bool {
    let is_clue = |letters: &[u8]| {
        let lower = [0, 1, 2].map(|index| letters[index].to_ascii_lowercase());
        matches!(
            &lower,
            b"pas"
                | b"pwd"
                | b"psw"
                | b"psk"
                | b"sec"
                | b"tok"
                | b"key"
                | b"aut"
                | b"cre"
                | b"ses"
                | b"pat"
                | b"api"
                | b"lic"
                | b"bea"
                | b"coo"
        )
    };
    let ends_with_pw = identifier.len() >= 2
        && identifier.as_bytes()[identifier.len() - 2..].eq_ignore_ascii_case(b"pw");
    ends_with_pw || identifier.as_bytes().windows(3).any(is_clue)
}

/// How surely `identifier` names a secret, going by its parts.
pub(super) fn of_identifier(identifier: &str) -> Option<Name> {
    if !has_clue(identifier) {
        return None;
    }
    let words: Vec<_> = parts(identifier).filter(|part| !is_number(part)).collect();
    let (last, earlier) = words.split_last()?;
    if let Some(name) = of_last_word(last, earlier.last().copied(), is_capitals(identifier)) {
        return Some(name);
    }
    if is_among(last, ABOUT_A_SECRET) {
        return None;
    }
    // Something follows the name, as in `DB_PASSWORD_PROD` or `client-key-data`.
    (0..earlier.len()).rev().find_map(|index| {
        let previous = index.checked_sub(1).map(|previous| earlier[previous]);
        match of_last_word(earlier[index], previous, false)? {
            Name::Password | Name::PasswordInProse | Name::Secret => Some(Name::Doubtful),
            Name::Doubtful => Some(Name::Key),
            Name::Key => is_among(earlier[index], "key").then_some(Name::Key),
        }
    })
}

/// How surely a name that ends with the words `previous` and `last` is that of a secret.
/// `is_variable` says that it is written in capitals, as an environment variable is.
fn of_last_word(last: &str, previous: Option<&str>, is_variable: bool) -> Option<Name> {
    let last = last.to_ascii_lowercase();
    let follows = |list| previous.is_some_and(|previous| is_among(previous, list));
    let is_compound_variable = is_variable && previous.is_some();
    // `apikey` and `authtoken` are two words without a break.
    let joins = |ending, list| last.strip_suffix(ending).is_some_and(|start| is_among(start, list));
    Some(match last.as_str() {
        "oldpwd" | "nopasswd" => return None,
        _ if PASSWORD_ENDINGS.iter().any(|ending| last.ends_with(ending)) => Name::Password,
        "psk" | "rootpw" | "bindpw" | "requirepass" | "masterauth" | "sshpass" => Name::Password,
        _ if joins("pass", BEFORE_PASSWORD_PASS) => Name::Password,
        "pass" | "pw" if is_compound_variable || follows(BEFORE_PASSWORD_PASS) => Name::Password,
        "pass" | "pw" | "bearer" => Name::Doubtful,
        "secret" if previous.is_some() || is_variable => Name::Secret,
        "token" if follows(BEFORE_PUBLIC_TOKEN) => return None,
        "token" if is_variable || follows(BEFORE_SECRET_TOKEN) => Name::Secret,
        "key" if follows(BEFORE_SECRET_KEY) => Name::Secret,
        "key" if follows(BEFORE_PUBLIC_KEY) => return None,
        _ if joins("key", BEFORE_SECRET_KEY) || joins("token", BEFORE_SECRET_TOKEN) => Name::Secret,
        _ if last.ends_with("secret") || last.ends_with("token") => Name::Doubtful,
        "key" | "keys" | "auth" | "credential" | "credentials" | "creds" | "pat" | "api"
        | "license" | "licence" | "secrets" | "tokens" | "cookie" | "sessionid" | "jsessionid"
        | "phpsessid" => Name::Key,
        _ => return None,
    })
}

fn is_in_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// The identifier that `text` ends with.
pub(super) fn last_identifier(text: &str) -> &str {
    trailing(text, is_in_identifier)
}

/// `text` without the quotes, emphasis and space that may close a name.
pub(super) fn without_closers(text: &str) -> &str {
    text.trim_end_matches([' ', '\t', '\u{a0}', '"', '\'', '*', '`', '\\', ']', '】'])
}

/// How surely the words that `label` ends with name a secret.
pub(super) fn of_label(label: &str) -> Option<Name> {
    let identifier = last_identifier(label);
    let rest = &label[..label.len() - identifier.len()];
    // The mark of an earlier masking names nothing.
    if rest.ends_with("[masked ") {
        return None;
    }
    // A label in prose has a space where an identifier has `_`, as in "API key".
    if is_among(identifier, "key token secret")
        && let Some(rest) = rest.strip_suffix(' ')
    {
        let previous = last_identifier(rest);
        let lists =
            [BEFORE_SECRET_KEY, BEFORE_SECRET_TOKEN, BEFORE_PUBLIC_KEY, BEFORE_PUBLIC_TOKEN];
        if lists.iter().any(|list| is_among(previous, list)) {
            return of_last_word(identifier, Some(previous), false);
        }
    }
    of_identifier(identifier).or_else(|| {
        let lower = before(label, label.len(), 40).to_lowercase();
        let last_byte = lower.as_bytes().last();
        let ends_with_any = |endings: &[&str]| {
            endings.iter().any(|end| end.as_bytes().last() == last_byte && lower.ends_with(end))
        };
        if ends_with_any(PASSWORD_ENDINGS) || is_among(identifier, "mdp") {
            Some(Name::Password)
        } else {
            ends_with_any(DOUBTFUL_ENDINGS).then_some(Name::Doubtful)
        }
    })
}

/// The part of the line before `end` in which a name is looked for.
pub(super) fn label_before(text: &str, end: usize) -> &str {
    let window = before(text, end, NAME_BYTES);
    without_closers(trailing(window, |c| c != '\n'))
}

/// Like [`of_label`], where the name may be followed by what it is for, as in "Password (staging)"
/// or "API key for the shop".
pub(super) fn of_qualified_label(label: &str) -> Option<Name> {
    if let Some(name) = of_label(label) {
        return Some(name);
    }
    if let Some((name, _)) = label.rsplit_once(' ').filter(|(_, last)| is_number(last)) {
        return of_label(name);
    }
    if label.ends_with([')', '）']) {
        // With no space before it, a parenthesis is a call, as in `def check_password(user):`.
        let (name, _) = label.rsplit_once(" (").or_else(|| label.rsplit_once('（'))?;
        return of_label(without_closers(name));
    }
    // In Chinese, "is" follows without a space.
    if let Some(name) = label.strip_suffix(['是', '为', '為']) {
        return of_label(name);
    }
    // Look back a few words for a preposition or a bracket that follows a name.
    let links =
        "lautet for of on at to is was für ist pour du de est para del es da do voor для от";
    let mut rest = label;
    for _ in 0..5 {
        let (earlier, word) = rest.rsplit_once([' ', '['])?;
        let is_link = is_among(word, links) || rest[earlier.len()..].starts_with('[');
        rest = without_closers(earlier);
        if is_link && let Some(name) = of_label(rest) {
            return Some(name.weakened());
        }
    }
    None
}
