//! moto, with the same balancers as the fake of AWS.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::aws::{GROUPS, REGION};
use crate::host::http::Endpoint;
use crate::host::tools::program;
use crate::lock::lock;
use crate::sandbox::Sandbox;

pub struct Moto {
    pub address: SocketAddr,
    /// The target groups' ARNs, by name.
    groups: BTreeMap<&'static str, String>,
}

const EC2: (&str, &str) = ("ec2", "2016-11-15");
const NETWORK: (&str, &str) = ("elasticloadbalancing", "2015-12-01");
const CLASSIC: (&str, &str) = ("elasticloadbalancing", "2012-06-01");

impl Moto {
    /// It ends with the sandbox.
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let host = &sandbox.world.host;
        let mut moto = Self { address: host.network.free_socket()?, groups: BTreeMap::new() };
        let mut command = host.command(&program("moto")?);
        command.args(["--host", &moto.address.ip().to_string(), "--port", &moto.address.port().to_string()]);
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
        host.start("moto", command)?;

        let subnets = sandbox.retry("moto", async || moto.call(EC2, "DescribeSubnets", "").await).await?;
        let (subnet, vpc) = (first(&subnets, "subnetId")?, first(&subnets, "vpcId")?);
        let fields = format!("Name=network&Type=network&Subnets.member.1={subnet}");
        let balancer = first(&moto.call(NETWORK, "CreateLoadBalancer", &fields).await?, "LoadBalancerArn")?;
        for ((name, kind), port) in GROUPS.into_iter().zip([6443, 22623]) {
            let fields = format!("Name={name}&TargetType={kind}&Protocol=TCP&Port={port}&VpcId={vpc}");
            let group = first(&moto.call(NETWORK, "CreateTargetGroup", &fields).await?, "TargetGroupArn")?;
            let action = "DefaultActions.member.1";
            let fields = format!(
                "LoadBalancerArn={balancer}&Protocol=TCP&Port={port}&{action}.Type=forward&{action}.TargetGroupArn={group}"
            );
            moto.call(NETWORK, "CreateListener", &fields).await?;
            moto.groups.insert(name, group);
        }
        let listener = "Listeners.member.1";
        let fields = format!(
            "LoadBalancerName=classic&Subnets.member.1={subnet}&{listener}.Protocol=TCP&\
             {listener}.LoadBalancerPort=6443&{listener}.InstancePort=6443"
        );
        moto.call(CLASSIC, "CreateLoadBalancer", &fields).await?;
        moto.lend_instances(sandbox).await?;
        Ok(moto)
    }

    /// A classic balancer reports only on instances that EC2 knows, so the sandbox's take their IDs from there.
    async fn lend_instances(&self, sandbox: &Sandbox) -> Result<()> {
        let ids =
            all(&self.call(EC2, "RunInstances", "ImageId=ami-0&MinCount=8&MaxCount=8").await?, "instanceId");
        ensure!(ids.len() == 8, "moto ran the instances {ids:?}");
        {
            let mut hardware = lock(&sandbox.world.hardware);
            for (instance, id) in hardware.instances.iter_mut().zip(&ids) {
                instance.provider_id =
                    format!("sandbox:///{}/{id}", instance.zone.as_deref().unwrap_or_default());
            }
            hardware.instance_ids = ids;
        }
        sandbox.world.changed();
        sandbox.try_settle().await
    }

    pub async fn members(&self, pool: &str) -> Result<Vec<String>> {
        Ok(match self.groups.get(pool) {
            Some(arn) => all(
                &self.call(NETWORK, "DescribeTargetHealth", &format!("TargetGroupArn={arn}")).await?,
                "Id",
            ),
            None => all(&self.call(CLASSIC, "DescribeLoadBalancers", "").await?, "InstanceId"),
        })
    }

    pub async fn set_member(&self, pool: &str, id: &str, is_in: bool) -> Result<()> {
        let reply = match self.groups.get(pool) {
            Some(arn) => {
                let action = if is_in { "RegisterTargets" } else { "DeregisterTargets" };
                self.call(NETWORK, action, &format!("TargetGroupArn={arn}&Targets.member.1.Id={id}")).await
            }
            None => {
                let action = if is_in {
                    "RegisterInstancesWithLoadBalancer"
                } else {
                    "DeregisterInstancesFromLoadBalancer"
                };
                self.call(
                    CLASSIC,
                    action,
                    &format!("LoadBalancerName={pool}&Instances.member.1.InstanceId={id}"),
                )
                .await
            }
        };
        reply.map(drop)
    }

    async fn call(&self, (service, version): (&str, &str), action: &str, fields: &str) -> Result<String> {
        // moto takes the service and the region from the signature, and does not check it.
        let signature =
            format!("AWS4-HMAC-SHA256 Credential=test/20200101/{REGION}/{service}/aws4_request, Signature=0");
        let request = http::Request::post("/")
            .header("authorization", signature)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("Action={action}&Version={version}&{fields}").into())?;
        let reply = Endpoint::plain(self.address).exchange(request, Duration::from_secs(80)).await?;
        let body = String::from_utf8_lossy(reply.body()).into_owned();
        ensure!(reply.status().is_success(), "moto refused {action}: {body}");
        Ok(body)
    }
}

fn all(xml: &str, element: &str) -> Vec<String> {
    xml.split(&format!("<{element}>"))
        .skip(1)
        .filter_map(|rest| rest.split('<').next())
        .map(str::to_owned)
        .collect()
}

fn first(xml: &str, element: &str) -> Result<String> {
    all(xml, element).into_iter().next().with_context(|| format!("no {element} in {xml}"))
}
