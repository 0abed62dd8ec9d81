//! What all of quorate's cloud clients have to do.

use std::time::Duration;

use quorate::{balancer::cloud::Access, model::TargetChange};
use quorate_e2e::cloud::{Cloud, DOMAIN, Provider, SECRET};
use serde_json::{Value, json};

use super::session::*;

const PROVIDERS: [Provider; 3] = [Provider::Aws, Provider::Gcp, Provider::Azure];
const KEY_FILE: &str = "service_account.json";

#[tokio::test]
async fn a_change_made_twice_is_made_once_and_every_page_is_read() {
    for provider in PROVIDERS {
        let (cloud, (_, pool, in_fake)) = (Cloud::fake(provider).await, names(provider));
        cloud.state().other_vms.extend(["i-1", "i-2"].map(String::from));
        let mut session = session(&cloud);
        for instance in ["i-1", "i-2", "i-2"] {
            session.change(pool, &add(instance)).await.unwrap();
        }
        let pools = session.read().await.unwrap().pools;
        let targets = &pools.iter().find(|it| it.id == pool).unwrap().targets;
        assert_eq!(targets.iter().map(|it| it.key.to_string()).collect::<Vec<_>>(), ["i-1", "i-2"]);
        for _ in 0..2 {
            session.change(pool, &TargetChange::Remove(targets[0].clone())).await.unwrap();
        }
        let left = cloud.members(in_fake).await;
        assert!(left.len() == 1 && left[0].contains("i-2"), "{left:?}");
        assert_eq!(cloud.unread_pages(), 0);
    }
}

#[tokio::test]
async fn a_throttled_call_is_tried_again_later_and_later_but_not_for_ever() {
    let check = async |provider| {
        let cloud = Cloud::fake(provider).await;
        let mut session = session(&cloud);
        cloud.state().throttles = 6;
        assert_fails(session.read().await, "Failed", "throttles");
        let times: Vec<_> = cloud.state().calls.iter().map(|call| call.at).collect();
        assert!(times.len() == 4 && times[3] - times[2] >= Duration::from_secs(2), "{times:?}");
        session.read().await.unwrap();
    };
    futures::future::join_all(PROVIDERS.map(check)).await;
}

#[tokio::test]
async fn a_call_that_gets_no_answer_times_out() {
    let check = async |provider| {
        let cloud = Cloud::fake(provider).await;
        cloud.state().hangs = true;
        assert_fails(session(&cloud).read().await, "Failed", "no answer within 10 s");
    };
    futures::future::join_all(PROVIDERS.map(check)).await;
}

#[tokio::test]
async fn refused_credentials_a_missing_permission_and_a_missing_balancer_are_told_apart() {
    let cases = [
        (Provider::Aws, "elasticloadbalancing:DescribeLoadBalancers", "aws-network/us-east-1/typo"),
        (Provider::Gcp, "compute.regionBackendServices.get", "gcp-pool/project/region/typo"),
        (Provider::Azure, "Microsoft.Network/loadBalancers/read", "azure/group/typo"),
    ];
    for (provider, permission, missing) in cases {
        let cloud = Cloud::fake(provider).await;
        assert_fails(open(missing, &access(&cloud)).unwrap().read().await, "NotFound", "check the Machines");
        cloud.state().denied = vec![""];
        assert_fails(session(&cloud).read().await, "NoAccess", permission);
        cloud.state().secret = "hush-second".into();
        assert_fails(session(&cloud).read().await, "NoAccess", "refused the credentials");
    }
}

#[tokio::test]
async fn a_secret_that_cannot_be_used_is_named_and_nothing_is_contacted() {
    let from_a_url =
        json!({"type": "external_account", "credential_source": {"url": format!("https://source.{DOMAIN}")}});
    let cases = [
        (Provider::Aws, "aws_access_key_id", String::new(), "no key aws_access_key_id"),
        (Provider::Aws, "aws_access_key_id", "two\nlines".into(), "cannot sign"),
        (
            Provider::Aws,
            "credentials",
            "[default]\nrole_arn = r\ncredential_source = Environment".into(),
            "neither",
        ),
        (
            Provider::Aws,
            "credentials",
            "[other]\naws_access_key_id = a\naws_secret_access_key = hush".into(),
            "neither",
        ),
        (
            Provider::Aws,
            "credentials",
            "[default]\nrole_arn = r\nweb_identity_token_file = /nonexistent".into(),
            "token file",
        ),
        (Provider::Gcp, KEY_FILE, "{hush".into(), "is not JSON"),
        (Provider::Gcp, KEY_FILE, "[]".into(), "neither"),
        (
            Provider::Gcp,
            KEY_FILE,
            json!({"type": "service_account", "private_key": "hush"}).to_string(),
            "no RSA",
        ),
        (Provider::Gcp, KEY_FILE, from_a_url.to_string(), "lacks credential_source.file"),
        (Provider::Azure, "azure_client_secret", String::new(), "neither"),
        (Provider::Azure, "azure_tenant_id", String::new(), "no key azure_tenant_id"),
    ];
    for (provider, key, value, cause) in cases {
        let cloud = Cloud::fake(provider).await;
        let mut access = access(&cloud);
        access.secret.insert(key.into(), value);
        assert_fails(read(&cloud, &access).await, "NoAccess", cause);
        access.secret.clear();
        assert_fails(read(&cloud, &access).await, "NoAccess", "Secret s has no key");
        assert_eq!(cloud.state().connections, 0);
    }
}

#[tokio::test]
async fn a_projected_token_is_exchanged_once_and_read_again_when_the_cloud_has_moved_on() {
    let path = format!("{}/projected-token-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let workload_identity = json!({
        "type": "external_account", "universe_domain": DOMAIN, "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": path},
        "token_url": format!("https://sts.{DOMAIN}/v1/token"),
        "service_account_impersonation_url":
            format!("https://iamcredentials.{DOMAIN}/v1/projects/-/serviceAccounts/quorate:generateAccessToken"),
    });
    let cases = [
        (
            Provider::Aws,
            "credentials",
            format!("[default]\nrole_arn = r\nweb_identity_token_file = {path}\n"),
        ),
        (Provider::Gcp, KEY_FILE, workload_identity.to_string()),
        (Provider::Azure, "azure_federated_token_file", path.clone()),
    ];
    for (provider, key, value) in cases {
        let cloud = Cloud::fake(provider).await;
        let mut access = access(&cloud);
        access.secret.remove("azure_client_secret");
        access.secret.insert(key.into(), value);
        let mut session = open(&names(provider).0, &access).unwrap();
        std::fs::write(&path, SECRET).unwrap();
        session.read().await.unwrap();
        session.read().await.unwrap();
        assert_eq!(cloud.calls(SECRET), 1);

        cloud.state().secret = "hush-second".into();
        for _ in 0..2 {
            assert_fails(session.read().await, "NoAccess", "refused the credentials");
        }
        std::fs::write(&path, "hush-second\n").unwrap();
        session.read().await.unwrap();
    }
    std::fs::remove_file(path).unwrap();
}

#[tokio::test]
async fn a_shared_config_file_outranks_the_bare_keys() {
    let cloud = Cloud::fake(Provider::Aws).await;
    let mut access = Access { secret: Provider::Aws.credentials("hush-stale"), ..access(&cloud) };
    let file = format!(
        "# minted\n[default]\naws_access_key_id = AKIA\naws_secret_access_key={SECRET}\n[other]\nrole_arn = r"
    );
    access.secret.insert("credentials".into(), file);
    assert_eq!(read(&cloud, &access).await.unwrap().pools.len(), 1);
}

/// The key is a disabled one, because a token would be taken to Google's own host.
#[tokio::test]
async fn in_googles_own_universe_a_key_signs_an_assertion_for_the_token_endpoint() {
    let cloud = Cloud::fake(Provider::Gcp).await;
    let mut file: Value =
        serde_json::from_str(&Provider::Gcp.credentials("hush-disabled")[KEY_FILE]).unwrap();
    file["universe_domain"].take();
    let access = Access { secret: [(KEY_FILE.into(), file.to_string())].into(), ..access(&cloud) };
    // The fake says this only once it has verified the signature and the audience.
    assert_fails(read(&cloud, &access).await, "NoAccess", "disabled_client");
    assert_eq!(cloud.state().tunnels, [format!("oauth2.{DOMAIN}:443")]);
}

#[tokio::test]
async fn the_proxy_is_used_but_for_its_exceptions_and_only_a_trusted_https_endpoint_is_spoken_to() {
    let cloud = Cloud::fake(Provider::Aws).await;
    let at = |url: String| Access {
        platform: json!({"aws": {"serviceEndpoints": [{"name": "elasticloadbalancing", "url": url}]}}),
        ..access(&cloud)
    };
    let direct = at(cloud.direct_url());
    read(&cloud, &Access { no_proxy: ".cluster.local,127.0.0.0/8".into(), ..direct.clone() }).await.unwrap();
    assert_eq!(cloud.state().tunnels.len(), 0);
    read(&cloud, &direct).await.unwrap();
    assert_eq!(cloud.state().tunnels.len(), 1);

    assert_fails(
        read(&cloud, &Access { ca_bundle: "junk".into(), ..direct.clone() }).await,
        "Failed",
        "UnknownIssuer",
    );
    let ca_bundle =
        format!("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n{}", cloud.ca_bundle());
    read(&cloud, &Access { ca_bundle, ..direct.clone() }).await.unwrap();
    for proxy in ["not a URL", &cloud.proxy_url().replace("http", "ftp")] {
        assert_fails(
            read(&cloud, &Access { https_proxy: proxy.into(), ..direct.clone() }).await,
            "Failed",
            "httpsProxy",
        );
    }
    assert_fails(read(&cloud, &at(cloud.direct_url().replace("https", "http"))).await, "Failed", "not https");
    assert_fails(open("aws-classic/us-east-1/a?b", &access(&cloud)), "Failed", "not a valid one");
    assert_fails(open("aws-classic/a.b/classic", &access(&cloud)), "Failed", "no valid region");
    assert_eq!(cloud.state().calls.len(), 3);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_and_a_page_on_another_host_gets_no_token() {
    let cloud = Cloud::fake(Provider::Azure).await;
    cloud.state().other_vms.extend(["a", "b"].map(String::from));
    cloud.state().misspelling = Some(("https://management.", "https://other."));
    assert_fails(session(&cloud).read().await, "Failed", "another host");
    assert!(cloud.state().tunnels.iter().all(|host| !host.starts_with("other")));
    cloud.state().misspelling = Some(("https://audience.", "x".repeat(8 << 20).leak()));
    assert_fails(session(&cloud).read().await, "Failed", "length limit exceeded");
}

#[tokio::test]
async fn an_operation_that_fails_is_reported_and_one_that_may_not_be_read_is_not_waited_for() {
    for (provider, code) in [(Provider::Gcp, "RESOURCE_NOT_READY"), (Provider::Azure, "InternalServerError")]
    {
        let (cloud, (_, pool, in_fake)) = (Cloud::fake(provider).await, names(provider));
        cloud.state().fails_operations = true;
        assert_fails(session(&cloud).change(pool, &add("foreign")).await, "Failed", code);
        cloud.state().fails_operations = false;
        cloud.state().denied = vec!["/operations/"];
        session(&cloud).change(pool, &add("foreign")).await.unwrap();
        assert_eq!(cloud.members(in_fake).await.len(), 1);
    }
}
