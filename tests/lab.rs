//! Hosts in network namespaces of the test's own, with no way out.

use std::{
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use crate::{
    outside,
    world::{Device, Ran, World},
};

pub struct Lab {
    ip: PathBuf,
    nft: PathBuf,
    prefix: String,
    hosts: Vec<String>,
    links: u32,
}

impl Lab {
    /// `None`, after saying that the test is skipped, where namespaces are not allowed.
    pub fn new() -> Option<Self> {
        static LABS: AtomicU32 = AtomicU32::new(0);
        let prefix =
            format!("meshnode-{}-{}-", std::process::id(), LABS.fetch_add(1, Ordering::Relaxed));
        let ip = outside::program("ip")?;
        let nft = outside::program("nft")?;
        let probe =
            |verb| Ran::of(Command::new(&ip).args(["netns", verb, &prefix]), b"").code == Some(0);
        if !(probe("add") && probe("delete")) {
            outside::skip("network namespaces are not allowed");
            return None;
        }
        Some(Self { ip, nft, prefix, hosts: Vec::new(), links: 0 })
    }

    fn run(&self, args: &str, input: &str) {
        Ran::of(Command::new(&self.ip).env_clear().args(args.split(' ')), input.as_bytes())
            .expect(0);
    }

    fn ip(&self, host: &str, args: &str) {
        self.run(&format!("-n {}{host} {args}", self.prefix), "");
    }

    pub fn host(&mut self, name: &str) {
        self.run(&format!("netns add {}{name}", self.prefix), "");
        self.hosts.push(name.to_owned());
        self.ip(name, "link set lo up");
    }

    /// A host, and a device whose commands run on it.
    pub fn device(&mut self, world: &World, name: &'static str) -> Device {
        self.host(name);
        Device {
            namespace: Some((self.ip.clone(), format!("{}{name}", self.prefix))),
            ..world.device(name)
        }
    }

    /// A network that joins each host at its address. The interface on each is called `name`.
    pub fn network(&mut self, name: &str, members: &[(&str, &str)]) {
        self.host(name);
        self.ip(name, "link add switch up type bridge mcast_snooping 0");
        for (host, address) in members {
            self.links += 1;
            self.ip(
                name,
                &format!(
                    "link add port{} up master switch type veth peer name {name} netns {}{host}",
                    self.links, self.prefix
                ),
            );
            self.ip(host, &format!("address add {address}/24 dev {name}"));
            self.ip(host, &format!("link set {name} up"));
        }
    }

    pub fn route(&self, host: &str, route: &str) {
        self.ip(host, &format!("route add {route}"));
    }

    /// Replaces the host's packet filter.
    pub fn filter(&self, host: &str, chains: &str) {
        let rules = format!("flush ruleset\ntable inet lab {{\n{chains}\n}}\n");
        self.run(&format!("netns exec {}{host} {} -f -", self.prefix, self.nft.display()), &rules);
    }

    /// Makes the host a home router whose outside is `wan`, and that forwards nothing to `barred`.
    pub fn nat(&self, host: &str, barred: &str) {
        self.run(
            &format!("netns exec {}{host} /bin/sh", self.prefix),
            "echo 1 >/proc/sys/net/ipv4/ip_forward",
        );
        self.filter(host, &format!(
            "chain out {{ type nat hook postrouting priority srcnat; oifname wan masquerade; }}
             chain own {{ type filter hook input priority filter; iifname wan drop; }}
             chain through {{ type filter hook forward priority filter; ip daddr {barred} drop; iifname wan ct state new drop; }}"
        ));
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for host in &self.hosts {
            Ran::of(
                Command::new(&self.ip).args(["netns", "delete", &format!("{}{host}", self.prefix)]),
                b"",
            );
        }
    }
}
