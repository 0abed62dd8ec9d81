//! The check that holds every call and reply in these tests to the clouds' own descriptions. These show that it can fail.

use quorate_e2e::cloud::{Cloud, Provider, ZONES};

use super::session::*;

#[tokio::test]
async fn a_misspelt_field_or_word_in_a_reply_is_found() {
    let cases = [
        (Provider::Aws, ("InstanceStates", "InstanceState"), "has no field InstanceState"),
        (Provider::Aws, ("InstanceId>", "InstanceID>"), "InstanceStates[] has no field InstanceID"),
        (Provider::Gcp, ("drainingTimeoutSec", "drainingTimeout"), "has no field drainingTimeout"),
        (Provider::Gcp, ("RUNNING", "Running"), "status has no value \"Running\""),
        (
            Provider::Azure,
            ("backendIPConfigurations", "backendIpConfigurations"),
            "no field backendIpConfigurations",
        ),
        (Provider::Azure, ("\"None\"", "\"Drain\""), "adminState has no value \"Drain\""),
        (Provider::Azure, ("\"primary\":true", "\"primary\":1"), "should be of type boolean"),
    ];
    for (provider, misspelling, finding) in cases {
        let (cloud, (_, _, pool)) = (Cloud::fake(provider).await, names(provider));
        cloud.set_member(pool, &provider.member_id(pool, None), true).await;
        cloud.state().misspelling = Some(misspelling);
        drop(session(&cloud).read().await);
        let violations = std::mem::take(&mut cloud.state().violations);
        assert!(violations.iter().any(|it| it.contains(finding)), "{misspelling:?}: {violations:?}");
    }
}

#[tokio::test]
#[should_panic(expected = "against the cloud's API")]
async fn a_finding_fails_the_test_that_it_is_made_in() {
    let cloud = Cloud::fake(Provider::Aws).await;
    cloud.state().misspelling = Some(("TargetType", "TargetKind"));
    drop(open(NETWORK, &access(&cloud)).unwrap().read().await);
}

#[tokio::test]
async fn a_misspelt_operation_parameter_or_field_and_a_made_up_page_in_a_request_are_found() {
    let register = "Action=RegisterTargets&Version=2015-12-01&TargetGroupArn=a&Targets.member.1.Id=i";
    let groups = "Action=DescribeTargetGroups&Version=2015-12-01&PageSize=1";
    let list =
        format!("/compute/v1/projects/p/zones/{}/instanceGroups/g/listInstances?maxResults=1", ZONES[0]);
    let nic =
        "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/networkInterfaces/n?api-version=1";
    let aws = |form| (Provider::Aws, "POST", "elasticloadbalancing", "/", form);
    let gcp = (Provider::Gcp, "POST", "compute", list.as_str(), r#"{"instanceState":"ALL"}"#);
    let azure = (Provider::Azure, "PUT", "management", nic, r#"{"properties":{"ipConfigurations":[]}}"#);
    let cases = [
        (aws(register), ("RegisterTargets", "RegisterTarget"), "no operation"),
        (aws(register), ("1.Id", "1.ID"), "has no field ID"),
        (aws(register), ("member.1", "member.0"), "out of order"),
        (aws(register), ("&TargetGroupArn=a", ""), "lacks the field \"TargetGroupArn\""),
        (aws(groups), ("PageSize", "Marker"), "no reply gave the page"),
        (gcp, ("listInstances", "listInstance"), "no operation"),
        (gcp, ("maxResults", "maxResult"), "no parameter maxResult"),
        (gcp, ("maxResults", "pageToken"), "no reply gave the page"),
        (gcp, ("instanceState", "instanceStatus"), "has no field instanceStatus"),
        (gcp, ("ALL", "ANY"), "has no value"),
        (azure, ("networkInterfaces", "networkInterface"), "no operation"),
        (azure, ("=1", "=1&$skiptoken=2"), "no reply gave the page"),
        (azure, ("ipConfigurations", "ipConfiguration"), "has no field ipConfiguration"),
    ];
    for ((provider, method, service, path, body), (right, wrong), finding) in cases {
        let cloud = Cloud::fake(provider).await;
        cloud.check_request(method, service, path, body).unwrap();
        let found =
            cloud.check_request(method, service, &path.replace(right, wrong), &body.replace(right, wrong));
        assert!(format!("{found:?}").contains(finding), "{wrong}: {found:?}");
    }
}
