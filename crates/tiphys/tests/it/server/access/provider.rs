//! An OpenID Connect provider on loopback, which logs in whoever comes as the user that the test has chosen.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cluster::harness::merge;
use crate::support::Home;

pub(super) const CLIENT_SECRET: &str = "the-client-secret";

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub(super) struct Provider {
    pub(super) issuer: String,
    state: Arc<Mutex<State>>,
}

struct State {
    /// Holds the key, which OpenSSL uses.
    home: Home,
    key_id: usize,
    user: Value,
    /// The requests for which a code is out.
    codes: HashMap<String, Fields>,
}

impl Provider {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let state = State { home: Home::new(), key_id: 0, user: json!({}), codes: HashMap::new() };
        let provider = Self {
            issuer: format!("http://{}", listener.local_addr().expect("it is bound")),
            state: Arc::new(state.into()),
        };
        provider.rotate_key();
        let serving = provider.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serving.serve(stream)));
        provider
    }

    pub(super) fn rotate_key(&self) {
        self.state().key_id += 1;
        self.openssl("genrsa -out key.pem 2048");
    }

    /// These claims are laid over those of each further ID token.
    pub(super) fn choose(&self, user: Value) {
        self.state().user = user;
    }

    pub(super) fn id_token(&self, audience: &str, nonce: Option<&String>) -> String {
        let now = Timestamp::now().as_second();
        let mut claims = json!({"iss": self.issuer, "aud": audience, "iat": now, "exp": now + 3_600, "nonce": nonce});
        let state = self.state();
        merge(&mut claims, state.user.clone());
        let header = json!({"alg": "RS256", "kid": state.key_id.to_string()});
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        state.home.write("signed", &signed);
        drop(state);
        format!("{signed}.{}", BASE64.encode(self.openssl("dgst -sha256 -sign key.pem signed")))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder has panicked")
    }

    fn openssl(&self, words: &str) -> Vec<u8> {
        let output = self.state().home.program("openssl").args(words.split(' ')).output().expect("OpenSSL starts");
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            head.iter().filter_map(|line| line.split_once(": ")).find(|it| it.0.eq_ignore_ascii_case(name))
        };
        let mut body = String::new();
        reader
            .take(header("content-length").map_or(Some(0), |it| it.1.parse().ok())?)
            .read_to_string(&mut body)
            .ok()?;
        let target = head.first()?.split(' ').nth(1)?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (status, answer) = match path {
            "/.well-known/openid-configuration" => ("200 OK".to_owned(), self.document()),
            "/keys" => ("200 OK".to_owned(), self.keys()),
            "/userinfo" => ("200 OK".to_owned(), json!({"groups": ["from-user-info", "filtered-out"]})),
            "/auth" => (format!("302 Found\r\nlocation: {}", self.authorize(fields(query))), json!({})),
            _ => match self.redeem(&fields(&body), header("authorization").map(|it| it.1)) {
                Some(tokens) => ("200 OK".to_owned(), tokens),
                None => ("400 Bad Request".to_owned(), json!({"error": "invalid_grant"})),
            },
        };
        write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{answer}").ok()
    }

    fn document(&self) -> Value {
        let at = |path: &str| format!("{}/{path}", self.issuer);
        json!({
            "issuer": self.issuer, "authorization_endpoint": at("auth"), "token_endpoint": at("token"), "jwks_uri": at("keys"),
            "response_types_supported": ["code"],
        })
    }

    fn keys(&self) -> Value {
        let printed = String::from_utf8(self.openssl("rsa -in key.pem -noout -modulus")).expect("it prints text");
        let digits = printed.trim().trim_start_matches("Modulus=");
        let modulus: Vec<_> = (0..digits.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).expect("it prints hexadecimal"))
            .collect();
        let id = self.state().key_id.to_string();
        json!({"keys": [{"kty": "RSA", "kid": id, "n": BASE64.encode(modulus), "e": "AQAB"}]})
    }

    fn authorize(&self, request: Fields) -> String {
        let code = format!("code-{}", request["state"]);
        let back = format!("{}?code={code}&state={}", request["redirect_uri"], request["state"]);
        self.state().codes.insert(code, request);
        back
    }

    /// The client `cli` has no secret. Every client must prove that it began the login.
    fn redeem(&self, form: &Fields, authorization: Option<&str>) -> Option<Value> {
        let request = self.state().codes.remove(form.get("code")?)?;
        let client = &request["client_id"];
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{client}:{CLIENT_SECRET}")));
        let proof = BASE64.encode(ring::digest::digest(&ring::digest::SHA256, form.get("code_verifier")?.as_bytes()));
        let is_right = (client == "cli" || authorization == Some(&basic))
            && request.get("code_challenge") == Some(&proof)
            && form.get("redirect_uri") == request.get("redirect_uri");
        is_right.then(|| json!({"access_token": "access", "token_type": "Bearer", "id_token": self.id_token(client, request.get("nonce"))}))
    }
}

fn fields(text: &str) -> Fields {
    let decoded = |value: &str| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned();
    text.split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.to_owned(), decoded(value)))
        .collect()
}
