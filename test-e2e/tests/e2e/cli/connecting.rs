//! Login plugins and proxies, beside kubectl.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering},
};

use quorate_e2e::program;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use super::*;

fn kubeconfig_of(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.kubeconfig()).unwrap()).unwrap()
}

fn plugin(script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    json!({"token": "", "client-key-data": "", "exec": {"apiVersion": version, "interactiveMode": "IfAvailable", "command": "sh", "args": ["-c", script]}})
}

fn start(program: PathBuf, environment: &[&str], line: &str) -> Session {
    Session::start(Command::new("env").args(environment).arg(program).args(words(line)), None)
}

#[tokio::test]
async fn a_plugin_logs_in_and_is_asked_again_for_a_stale_token_and_nothing_that_it_prints_is_shown() {
    let (sandbox, scratch) = (config().start().await, Scratch::new("plugins"));
    let mut kubeconfig = kubeconfig_of(&sandbox);
    let token = kubeconfig["users"][0]["user"]["token"].text().to_owned();
    let mut with = |script: &str, line: &str| {
        kubeconfig["users"][0]["user"] = plugin(script);
        let file = scratch.write("kubeconfig", kubeconfig.to_string());
        start(quorate_binary().unwrap(), &[], &format!("{line} --kubeconfig {file}"))
    };
    let answer = |status: Value| format!("echo '{}'", json!({"kind": "ExecCredential", "status": status}));
    let (mark, stale) =
        (scratch.0.join("asked"), json!({"token": "hunter2", "expirationTimestamp": "2020-01-01T00:00:00Z"}));
    let twice = format!(
        "if mkdir {}; then {}; else {}; fi",
        mark.display(),
        answer(stale),
        answer(json!({"token": token}))
    );
    assert!(with(&twice, "status").end(0).await.contains("Safe: 3 of 3"));

    for script in ["echo hunter2; echo hunter2 >&2; exit 1", "echo '{\"status\": \"hunter2\"}'"] {
        for (line, code) in [("status -o json", 1), ("status --all-contexts", 0), ("recover", 0), ("run", 1)]
        {
            let said = flat(&with(script, line).end(code).await);
            assert!(said.contains("The login plugin sh") && !said.contains("hunter2"), "{line}: {said}");
        }
    }
    let said = with("exec sleep 600", "recover").end(0).await;
    assert!(flat(&said).contains("gave no answer in time") && said.contains("quorum-restore.sh"), "{said}");
}

/// Takes HTTP's CONNECT or SOCKS5, and leads to the one server whatever is asked for.
async fn serve_as_a_proxy(listener: TcpListener, server: SocketAddr, logins: &'static AtomicUsize) {
    let relay = move |mut client: TcpStream| async move {
        let mut request = [0; 1024];
        let count = client.read(&mut request).await?;
        if request[..count].starts_with(b"CONNECT ") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            // It asks for a login if one is offered, and takes only the right one.
            let method = if request[2..count].contains(&2) { 2 } else { 0 };
            client.write_all(&[5, method]).await?;
            if method == 2 {
                let count = client.read(&mut request).await?;
                client.write_all(&[1, u8::from(!request[..count].ends_with(b"\x02me\x03a@b"))]).await?;
                logins.fetch_add(1, Ordering::Relaxed);
            }
            client.read(&mut request).await.map(drop)?;
            client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
        }
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
    };
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(relay(client));
    }
}

#[tokio::test]
async fn each_kind_of_proxy_that_takes_kubectl_to_the_cluster_takes_quorate_there_and_a_dead_one_is_named() {
    let (sandbox, scratch) = (config().start().await, Scratch::new("proxies"));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (mut kubeconfig, proxy) = (kubeconfig_of(&sandbox), listener.local_addr().unwrap());
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    let server: SocketAddr = cluster["server"].text().trim_start_matches("https://").parse().unwrap();
    static LOGINS: AtomicUsize = AtomicUsize::new(0);
    let serving = tokio::spawn(serve_as_a_proxy(listener, server, &LOGINS));
    // Not loopback by its name, so it gets the proxy. Without one it would be this machine's port 1.
    (cluster["server"], cluster["tls-server-name"]) =
        ("https://0.0.0.0:1".into(), server.ip().to_string().into());
    let mut with = |url: String| {
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = url.into();
        scratch.write("kubeconfig", kubeconfig.to_string())
    };
    for (environment, url) in [
        (format!("HTTPS_PROXY={proxy} NO_PROXY=example.com,"), String::new()),
        (format!("https_proxy=http://me:hunter2@{proxy}"), String::new()),
        ("NO_PROXY=*".into(), format!("http://{proxy}")),
        ("HTTPS_PROXY=127.0.0.1:1".into(), format!("socks5://{proxy}")),
        ("NO_PROXY=".into(), format!("socks5://me:a%40b@{proxy}")),
    ] {
        let (file, environment) = (with(url), words(&environment));
        start(program("kubectl").unwrap(), &environment, &format!("get --raw /version --kubeconfig {file}"))
            .end(0)
            .await;
        start(quorate_binary().unwrap(), &environment, &format!("status --kubeconfig {file}")).end(0).await;
    }
    assert!(LOGINS.load(Ordering::Relaxed) >= 2, "both log in");
    serving.abort();
    let line = format!("status --kubeconfig {}", with("http://me:hunter2@127.0.0.1:1".into()));
    let said = start(quorate_binary().unwrap(), &[], &line).end(1).await;
    assert!(said.contains("the proxy http://127.0.0.1:1") && !said.contains("hunter2"), "{said}");
}

/// In a network namespace with no interface, every connection fails, and the error says where it was to go.
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn each_form_of_no_proxy_means_what_it_does_to_kubectl() {
    let (scratch, mut proxied) = (Scratch::new("no-proxy"), 0);
    let named = [
        "example.com",
        ".example.com",
        "*.example.com",
        "example.com,",
        " a.test , EXAMPLE.com",
        "ample.com",
    ];
    let exact = [".api.example.com", "api.example.com:6443", "api.example.com:443", "*", ""];
    let numbered = ["10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443", "10.1.2.4", "*"];
    let of_name = named.iter().chain(&exact).map(|it| ("api.example.com", *it));
    for (host, no_proxy) in of_name
        .chain(numbered.map(|it| ("10.1.2.3", it)))
        .chain([("127.0.0.1", ""), ("[fd00::1]", "fd00::/8")])
    {
        let cluster = json!({"server": format!("https://{host}:6443"), "insecure-skip-tls-verify": true});
        let kubeconfig = json!({
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": {"token": "a"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        });
        let (file, no_proxy) =
            (scratch.write("kubeconfig", kubeconfig.to_string()), format!("NO_PROXY={no_proxy}"));
        let environment = [
            "HTTPS_PROXY=127.0.0.9:3128",
            "ALL_PROXY=127.0.0.8:1",
            &no_proxy,
            "unshare",
            "--map-root-user",
            "--net",
        ];
        let uses_it = async |program: PathBuf, line: &str| {
            start(program, &environment, &format!("{line} --kubeconfig {file}"))
                .end(1)
                .await
                .contains("127.0.0.9:3128")
        };
        let (expected, own) = tokio::join!(
            uses_it(program("kubectl").unwrap(), "get --raw /version"),
            uses_it(quorate_binary().unwrap(), "status")
        );
        assert_eq!(own, expected, "{host} with {no_proxy}");
        proxied += usize::from(own);
    }
    assert_eq!(proxied, 5);
}
