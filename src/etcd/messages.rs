//! The fields of etcd's `etcdserverpb` messages that quorate uses, by their numbers there. The others are skipped.

use prost::Message;

#[derive(Message)]
pub struct Empty {}

/// `MemberRemoveRequest` and `MoveLeaderRequest`.
#[derive(Message)]
pub struct ById {
    #[prost(uint64, tag = "1")]
    pub id: u64,
}

#[derive(Clone, Copy, Message)]
pub struct ResponseHeader {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
}

#[derive(Message)]
pub struct MemberListRequest {
    #[prost(bool, tag = "1")]
    pub linearizable: bool,
}

#[derive(Message)]
pub struct MemberListResponse {
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Member>,
}

#[derive(Clone, Message)]
pub struct Member {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, repeated, tag = "3")]
    pub peer_urls: Vec<String>,
    #[prost(bool, tag = "5")]
    pub is_learner: bool,
}

#[derive(Message)]
pub struct StatusResponse {
    #[prost(message, required, tag = "1")]
    pub header: ResponseHeader,
    #[prost(uint64, tag = "4")]
    pub leader: u64,
    #[prost(string, repeated, tag = "8")]
    pub errors: Vec<String>,
    #[prost(bool, tag = "10")]
    pub is_learner: bool,
}
