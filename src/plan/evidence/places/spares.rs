//! Reads fixed addresses from their text.

use std::net::IpAddr;

use ipnet::IpNet;
use quorate_api::{FixedAddress, SpareAddress};

/// An address with all that a master needs to use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fixed {
    pub address: IpNet,
    pub gateway: Option<IpAddr>,
    pub network: String,
}

impl Fixed {
    /// A device has one gateway for both families, which is then only that family's.
    pub fn new(address: &str, gateway: &str, network: &str) -> Option<Self> {
        let address: IpNet = address.parse().ok()?;
        let gateway = gateway.parse().ok().filter(|it: &IpAddr| it.is_ipv4() == address.addr().is_ipv4());
        Some(Self { address, gateway, network: network.into() })
    }

    pub fn ip(&self) -> IpAddr {
        self.address.addr()
    }

    pub fn stored(&self, machine: &str, spare: bool) -> FixedAddress {
        FixedAddress {
            address: self.address.to_string(),
            gateway: self.gateway.map(|it| it.to_string()).unwrap_or_default(),
            network: self.network.clone(),
            machine: machine.into(),
            spare,
            freed_at: None,
        }
    }
}

/// The error completes a sentence about the entry. `networks` are the masters', and `peers` their addresses.
pub fn read(spare: &SpareAddress, networks: &[&str], peers: &[&Fixed]) -> Result<Fixed, String> {
    let network = match (spare.network.as_str(), networks) {
        (_, []) => {
            return Err("is of no use, since the masters take no address from the installer's pool".into());
        }
        ("", [only]) => only,
        ("", _) => {
            return Err(format!("names no network, and the masters have several: {}", networks.join(", ")));
        }
        (named, _) => named,
    };
    let Some(fixed) = Fixed::new(&spare.address, &spare.gateway, network) else {
        return Err("is not an address with a prefix length, such as 192.0.2.20/24 or 2001:db8::20/64".into());
    };
    let (ip, subnet) = (fixed.ip(), fixed.address);
    let is_an_end =
        ip.is_ipv4() && subnet.prefix_len() < 31 && [subnet.network(), subnet.broadcast()].contains(&ip);
    let mut alike = peers.iter().filter(|it| it.network == network && it.ip().is_ipv4() == ip.is_ipv4());
    let alike_too = alike.clone();
    let usual_gateway = alike.clone().all(|it| it.gateway.is_some()).then(|| alike.next()?.gateway).flatten();
    let other_familys_gateway =
        (peers.iter().filter(|it| it.network == network && it.ip().is_ipv4() != ip.is_ipv4()))
            .find_map(|it| it.gateway);
    // A peer with a subnet of its own shows nothing.
    let subnets: Vec<_> =
        alike_too.map(|it| it.address.trunc()).filter(|it| it.prefix_len() < it.max_prefix_len()).collect();
    match (fixed.gateway, usual_gateway) {
        _ if is_an_end || ip.is_unspecified() || ip.is_multicast() || subnet.prefix_len() == 0 => {
            Err("is not the address of a single host in a subnet".into())
        }
        _ if fixed.gateway == Some(ip) || peers.iter().any(|it| it.gateway == Some(ip)) => {
            Err("is a gateway's address".into())
        }
        _ if !subnets.is_empty() && !subnets.contains(&subnet.trunc()) => {
    Err(format!("is not in the masters' subnet, {}", subnets[0]))
}
(None, _) if !spare.gateway.is_empty() => {
            Err(format!("has the gateway {}, which is not a plain address of the same family", spare.gateway))
        }
        (Some(gateway), _) if ip.is_ipv4() && subnet.prefix_len() < 32 && !subnet.contains(&gateway) => {
            Err(format!("has the gateway {gateway}, which is outside its subnet"))
        }
        (Some(_), None) if other_familys_gateway.is_some() => {
            Err("has a gateway, but the provider gives a device only one, and the masters have that of the other family".into())
        }
        (None, Some(usual)) => Err(format!("has no gateway, and the masters use {usual}")),
        _ => Ok(fixed),
    }
}
