//! The Certificate service.

use tiphys_operations::Error;
use tiphys_operations::registry::{Certificate, CertificateQuery, Protocol};

use super::{Call, Reply, Service, existing, list};
use crate::Shared;

const MESSAGES: &str = "\
RepositoryCertificateQuery: 1 hostNamePattern, 2 certType, 3 certSubType
RepositoryCertificateCreateRequest: 1 certificates RepositoryCertificateList, 2 upsert bool
";

pub(super) fn service() -> Service {
    Service::new("certificate.CertificateService", MESSAGES)
        .unary(
            "ListCertificates(RepositoryCertificateQuery) RepositoryCertificateList",
            &["GET /api/v1/certificates"],
            all,
        )
        .unary(
            "CreateCertificate(RepositoryCertificateCreateRequest) RepositoryCertificateList",
            &["POST /api/v1/certificates certificates"],
            create,
        )
        .unary(
            "DeleteCertificate(RepositoryCertificateQuery) RepositoryCertificateList",
            &["DELETE /api/v1/certificates"],
            delete,
        )
}

fn query(call: &Call) -> Result<CertificateQuery, Error> {
    let [host, algorithm] = ["hostNamePattern", "certSubType"].map(|field| call.text(field).to_owned());
    Ok(CertificateQuery { host, protocol: Protocol::parse(call.text("certType"))?, algorithm })
}

async fn all(shared: Shared, call: Call) -> Reply {
    list(shared.registry(&call.caller)?.certificates(&query(&call)?).await?.iter().map(Certificate::to_json))
}

async fn create(shared: Shared, call: Call) -> Reply {
    let given = call.items("certificates.items").iter().map(Certificate::from_json).collect::<Result<Vec<_>, _>>()?;
    let added = shared.registry(&call.caller)?.add_certificates(&given, existing(&call)).await?;
    list(added.iter().map(Certificate::to_json))
}

async fn delete(shared: Shared, call: Call) -> Reply {
    list(shared.registry(&call.caller)?.remove_certificates(&query(&call)?).await?.iter().map(Certificate::to_json))
}
