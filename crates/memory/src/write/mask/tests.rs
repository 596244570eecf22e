//! Tokens here are put together as the tests run, so that no scanner takes this file for a leak.

use std::collections::BTreeSet;

use bip39::Mnemonic;

use super::{mask, mask_reversibly, vendors::FAMILIES};

fn masked(text: &str) -> String {
    let mut text = text.to_owned();
    mask(&mut text, &mut BTreeSet::new());
    text
}

/// `length` letters and digits that look random.
fn random(length: usize) -> String {
    let alphabet = Vec::from_iter(('a'..='z').chain('0'..='9').chain('A'..='Z'));
    (0..length).map(|index| alphabet[(index * index * 7 + index * 23 + 5) % 62]).collect()
}

/// Checks that `secret` is masked in the place of `§` in each form, that all else stays, and that
/// masking the result changes nothing.
#[track_caller]
fn assert_masked(secret: &str, forms: &[&str]) {
    let mut failures = Vec::new();
    for form in forms {
        let result = masked(&form.replace('§', secret));
        let kinds = ["secret", "password", "token", "ticket", "private key", "recovery phrase"];
        let is_expected = |kind: &&str| result == form.replace('§', &format!("[masked {kind}]"));
        if !kinds.iter().any(is_expected) || masked(&result) != result {
            failures.push(result);
        }
    }
    assert!(failures.is_empty(), "{secret}: {failures:#?}");
}

/// Forms in which any word is a password.
const PASSWORD_FORMS: &[&str] = &[
    "export DB_PASSWORD=§",
    "PASS=§",
    "DB_PASSWORD=§, as before",
    "password = \"§\" here",
    "POSTGRES_PASSWORD: § # yaml",
    "password: §\r\nuser: wren",
    "spring.datasource.password=§",
    "Server=a;Pwd=§;User Id=wren",
    "'password' => '§',",
    "password := \"§\"",
    "API_KEY: str = \"§\"",
    "const PASSWORD: &str = \"§\";",
    "os.environ[\"DB_PASSWORD\"] = \"§\"",
    r#"{"api_key": "§"}"#,
    r#"{"text": "{\"password\": \"§\"}"}"#,
    "Password (staging): §",
    "Passwort: §",
    "WLAN-Kennwort: §",
    "Mot de passe : §",
    "Contraseña: §",
    "Пароль: §",
    "密码：§",
    "数据库密码：§，用户名：wren",
    "パスワード: §",
    "비밀번호: §",
    "postgres://wren:§@nas:5432/db",
    "redis://:§@nas",
    "wren:§@tcp(nas:3306)/db",
    "https://nas/login?user=wren&password=§&next=home",
    "aws configure set aws_secret_access_key §",
    "git config --global sendemail.smtpPassword §",
    "ENV DB_PASSWORD §",
    "FROM debian\nENV DB_PASSWORD §\nRUN true",
    "requirepass §",
    "CREATE USER a WITH PASSWORD '§';",
    "alter role a with encrypted password '§'",
    "CREATE USER 'a'@'%' IDENTIFIED BY '§';",
    "ALTER USER a IDENTIFIED WITH caching_sha2_password BY '§';",
    "machine nas login wren password §",
    "machine nas\n  login wren\n  password §\n",
    "nas:5432:shop:wren:§",
    "mysql -u root -p§ db",
    "docker login -u wren -p § nas",
    "sshpass -p '§' ssh -p 2222 nas",
    "redis-cli -h nas \\\n  -a § ping",
    "curl -s -u admin:§ https://nas",
    "backup --password § --verbose",
    "openssl pkcs12 -passin pass:§ -in a.p12",
    "echo '§' | docker login --password-stdin",
    "<password>§</password>",
    "<wsse:Password Type=\"text\">§</wsse:Password>",
    "<password><![CDATA[§]]></password>",
    "<add key=\"DbPassword\" value=\"§\" />",
    "<property name=\"db.password\">§</property>",
    "<key>Password</key>\n<string>§</string>",
    "<name>db.password</name><value>§</value>",
    "- name: DB_PASSWORD\n  value: §\n- name: DB_USER\n  value: wren",
    r#"{"name": "DB_PASSWORD", "value": "§"}"#,
    "kind: Secret\ndata:\n  anything: §\ntype: Opaque",
    "| Password | § |",
    "| host | user | password |\n|---|---|---|\n| nas | wren | § |\n| shop | ines | § |",
    "name,username,password\nnas,wren,§",
];

#[test]
fn a_password_is_masked_however_it_is_set() {
    for password in ["butter", "hunter2222", "Tr0ub4dor!3", &random(24)] {
        assert_masked(password, PASSWORD_FORMS);
    }
}

#[test]
fn a_strong_password_is_masked_where_a_plain_word_would_be_prose() {
    let forms = [
        "**Password:** § for the nas",
        "Password for the router: §",
        "Admin password - §",
        "WiFi key: §",
        "username/password: wren / §",
        "- value: §\n  name: DB_PASSWORD",
        "net user wren § /add",
        "htpasswd -b users wren §",
        "gh secret set DEPLOY --body §",
        "sqlplus wren/§@shop",
        "Password:\n§",
        "pass: §",
        "Login: wren / §",
        "DB_PASSWORD_PROD=§",
        "connect(password=§)",
        "backup --password § now",
        "client.setPassword(\"§\");",
        "define('DB_PASSWORD', '§');",
        "requests.get(url, auth=(\"wren\", \"§\"))",
        "| nas | password | § | since May |",
        "Cookie: theme=dark; session=§; lang=en",
    ];
    for password in ["hunter2222", "Tr0ub4dor!3", &random(24)] {
        assert_masked(password, &forms);
    }
}

#[test]
fn a_password_goes_whole_whatever_it_holds() {
    for password in ["Tr0ub4dor(3)", "%x9Kq2mZ", "$uper5ecret99", "ab;cd,EF123456", "Summer(2026)"]
    {
        assert_masked(password, &["DB_PASSWORD=§", "password: §"]);
    }
    assert_masked("84736251", &["Password: §"]);
    assert_masked("correct horse battery staple", &["password = \"§\"", "Passphrase: §"]);
    assert_masked("p@ss", &["postgres://wren:§@nas/db"]);
    assert_masked("pa/ss123", &["postgres://wren:§@nas/db"]);
    assert_masked(&random(4000), &["SECRET_KEY_BASE=§ ", "<token>§</token>", "Bearer §"]);
}

#[test]
fn a_random_word_is_masked_where_it_is_called_a_key() {
    let forms = [
        "STRIPE_KEY=§",
        "aws_secret_access_key = §",
        "users:\n- name: admin\n  user:\n    client-key-data: §\n    token: §",
        r#"{"auths": {"nas": {"auth": "§"}}}"#,
        "-H 'Authorization: Bearer §'",
        "\"Authorization\": \"Basic §\"",
        "X-Api-Key: §",
        "Set-Cookie: id=§; Path=/; HttpOnly",
        "curl -b 'cart=§' https://shop",
        "https://a.blob.core.windows.net/b?sv=2022-11-02&sig=§&sp=r",
        "https://a.s3.amazonaws.com/b?X-Amz-Signature=§",
        "https://hooks.slack.com/services/§",
        "https://§@example.org/a.git",
        "my API key is §.",
        "the token for the shop is `§`",
    ];
    assert_masked(&random(40), &forms);
    assert_masked(&"3f9a1c07be42".repeat(3), &forms);
}

#[test]
fn a_token_is_masked_wherever_it_stands() {
    let forms = ["§", "use § in CI", "密钥§。", "GH_TOKEN=§", r#"{"text": "a\n§\nb"}"#, "(§)."];
    for family in &FAMILIES {
        for prefix in family.prefixes {
            assert_masked(&format!("{prefix}{}", random(family.least + 8)), &forms);
        }
    }
    let body = random(36);
    for token in [
        format!("eyJ{body}.eyJ{body}.{body}"),
        format!("AKIA{}", body[..16].to_uppercase()),
        format!("xapp-1-A0{}-1234567890-{body}", body[..8].to_uppercase()),
        format!("newvendor_{body}"),
        format!("mesh{}", "qyav2i7b".repeat(24)),
        format!("mesh{0}\n{0}\n{0}", "qyav2i7b".repeat(9)),
    ] {
        assert_masked(&token, &forms);
    }
    assert_masked(&format!("AA{}", &body[..33]), &["bot123456789:§/getMe"]);
}

#[test]
fn a_private_key_is_masked_even_if_it_is_cut_off() {
    let line = random(64);
    let label = "PRIVATE KEY-----";
    for key in [
        format!("-----BEGIN OPENSSH {label}\r\n{line}\r\n-----END OPENSSH {label}"),
        format!("-----BEGIN {label}\\n{line}\\n-----END {label}"),
        format!("-----BEGIN {label}\n{line}\n{line}"),
        format!("-----BEGIN RSA {label}\nProc-Type: 4,ENCRYPTED\n\n{line}"),
        format!("Private-Lines: 2\n{line}\n{line}"),
    ] {
        assert_masked(&key, &["a\n§\nb"]);
    }
}

#[test]
fn a_recovery_phrase_is_masked_as_people_write_it() {
    for seed in 0..=255_u8 {
        let entropy: [u8; 32] = std::array::from_fn(|index| seed ^ (index * index * 37) as u8);
        let phrase = Mnemonic::from_entropy(&entropy).unwrap().to_string();
        let numbered =
            phrase.split(' ').enumerate().map(|(index, word)| format!("{}. {word}\n", index + 1));
        let numbered = String::from_iter(numbered);
        for written in
            [&phrase, &phrase.to_uppercase().replace(' ', ", "), numbered[3..].trim_end()]
        {
            assert_masked(written, &["§", "Keep it: § in a drawer"]);
        }
        let wallet = Mnemonic::from_entropy(&entropy[..16]).unwrap().to_string();
        assert_masked(&wallet, &["my wallet is §"]);
    }
    let phrase = Mnemonic::from_entropy(random(32).as_bytes()).unwrap().to_string();
    let mut mistyped = Vec::from_iter(phrase.split(' '));
    mistyped[9] = "wrnog";
    assert_masked(&mistyped.join(" "), &["It is: §"]);
}

#[test]
fn code_and_talk_about_credentials_are_untouched() {
    let changed = Vec::from_iter(UNTOUCHED.iter().map(|text| (text, masked(text))));
    let changed = Vec::from_iter(changed.into_iter().filter(|(text, result)| *text != result));
    assert!(changed.is_empty(), "{changed:#?}");
}

const UNTOUCHED: &[&str] = &[
    "password: Optional[str]",
    "password: SecretStr = Field(...)",
    "pub password: Option<String>,",
    "fn login(user: &str, password: &str)",
    "password?: string;",
    "def read(self, name, pwd=None):",
    "user, password = pair",
    "secretKey: Uint8Array;",
    "private_key: Some(Base64Url(bytes)),",
    "let self_token = <Token![Self]>::default();",
    "/// key_method: KeyMethod::Given(vec![]),",
    "arn:aws:secretsmanager:eu-west-1:123456789012:secret:Shop-a1b2c3",
    "mutation ($newPassword: String!) {",
    "password = request.form['password']",
    "password: req.body.password,",
    "password = getpass(\"Password: \"), print(\"done\")",
    "password VARCHAR(255) NOT NULL",
    "UPDATE users SET password = $1, token = :token",
    "\"password\": \"Password must be at least 8 characters\"",
    "<label>Password:</label><input type=\"password\" name=\"password\" value=\"\">",
    "<password>${env.DB_PASSWORD}</password>",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: password",
    "| password | string | The user's password |",
    "| Password | Notes |\n|---|---|\n| unchanged | since May |",
    "PASS: test_login",
    "--- PASS: TestSha256Sum (0.00s)",
    "GET /reset?token=:slug",
    "GET /reset?token={token}&sig=<signature>",
    "docker run -p3306:3306 mysql",
    "docker run --name mysql -p3306:3306 -d mysql:8",
    "mysql -u root -p shop",
    "Router password: unchanged",
    "[masked secret]: hunter2222",
    "DB_PASSWORD: Optional[str]",
    "password: !secret wifi_password",
    "You must set API_KEY correctly.",
    "PASS src/auth/login2fa.test.ts",
    "Wifi password: rotated",
    "Passwort: unverändert",
    "密码：未更改",
    "Password: 12-character minimum",
    "Password: argon2id",
    "rotate the API key",
    "The secret: cold butter",
    "The wifi password is on the fridge",
    "The wifi password is hunter2222",
    "API key: rotate it monthly",
    "API_KEY=your_api_key_here",
    "GH_TOKEN=$GITHUB_TOKEN, password=<yours>, token = os.environ['T']",
    "max_token=4096, use_auth_token=True, SKIP_PASS=true, first_pass=done",
    "Grandma's secret: 2-minute rest",
    "The API key: 1Password has it",
    "Forgot password: https://example.org/reset2",
    "password: stored in the safe",
    "tokenizer.pad_token=tokenizer.eos_token",
    "private_key=/etc/ssl/nas.key, sort_key=name, if password == given",
    "Pass --password before the host, and --secret production-db-url",
    "Set DB_PASSWORD before you start",
    "STRIPE_SECRET_KEY: Never commit this",
    "`GITHUB_TOKEN`: used by CI. DB_PASSWORD: Database password for local dev",
    "OpenAI(api_key=api_key), f(password=db_password, token=settings.GITHUB_TOKEN)",
    r#""jsonwebtoken": "^9.0.2", "id-token": "write", "key": "PROJ-1234-fix-login-redirect""#,
    "s3 key=reports/2026/01/summary.csv. The design token: color-blue-500",
    "http://localhost:3000?email=wren@example.org",
    "https://my-company-engineering@example.org/x",
    "https://nas:8443/a@b and ssh://git@host:22/x",
    "Authorization: token required on all routes",
    "Cookie: theme=dark; lang=en",
    "Users are identified by 'email' here",
    "commit 3f9a1c07be423f9a1c07be423f9a1c07be423f9a, task-management-for-the-household",
    "hf_hub_download_with_progress, sk-learn-compatible-estimators",
    "Files start with -----BEGIN PRIVATE KEY----- and end with -----END PRIVATE KEY-----",
];

#[test]
fn only_what_is_uncertain_can_be_had_back() {
    let token = format!("ghp_{}", random(36));
    let mut text = format!("GH_TOKEN={token}\npassword: butter");
    let original = mask_reversibly(&mut text, &mut BTreeSet::new());
    assert_eq!(text, "GH_TOKEN=[masked token]\npassword: [masked secret]");
    assert_eq!(original.unwrap(), "GH_TOKEN=[masked token]\npassword: butter");
    assert_eq!(mask_reversibly(&mut format!("GH_TOKEN={token}"), &mut BTreeSet::new()), None);
}

#[test]
fn a_text_that_is_cut_anywhere_is_still_masked() {
    let tail = "\nDB_PASSWORD=hunter2222";
    for form in PASSWORD_FORMS.iter().chain(UNTOUCHED) {
        let text = form.replace('§', "пä密1x");
        for (cut, _) in text.char_indices() {
            for piece in [&text[..cut], &text[cut..]] {
                assert!(!masked(&format!("{piece}{tail}")).contains("=hunter2222"), "{piece}");
                masked(piece);
            }
        }
    }
}
