//! Files that leave the inbox: users' attachments, and the audit log as CSV.

use axum::{
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use baton_core::chat::Attachment;
use baton_engine::{
    Client,
    audit::{AuditEntry, AuditQuery},
    db::LARGEST_PAGE,
};
use futures::{StreamExt, stream};
use url::form_urlencoded::byte_serialize;

use crate::{
    present::{
        is_picture,
        spreadsheet::{BYTE_ORDER_MARK, csv_rows},
    },
    problem::{Answer, Problem},
};

pub fn attachment(attachment: &Attachment, bytes: Vec<u8>) -> Response {
    let (kind, disposition) = match is_picture(attachment) {
        true => (&*attachment.media_type, "inline"),
        false => ("application/octet-stream", "attachment"),
    };
    let name = byte_serialize(attachment.name.as_bytes()).collect::<String>().replace('+', "%20").replace('*', "%2A");
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_DISPOSITION, &format!("{disposition}; filename*=UTF-8''{name}")),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
    ];
    (headers, bytes).into_response()
}

/// Streams a page at a time. If the database fails on the way, the download fails too, and never merely ends early.
pub async fn audit_log(client: Client, query: AuditQuery) -> Answer {
    let query = AuditQuery { limit: Some(LARGEST_PAGE), ..query };
    let first = client.audit_log(&query).await?;
    let heading = ["time", "action", "name", "identity", "surface", "task", "task_id", "run_id", "text", "detail"];
    let rows = std::iter::once(heading.map(String::from)).chain(first.items.into_iter().map(audit_row));
    let start = [BYTE_ORDER_MARK.as_bytes(), &csv_rows(rows).map_err(Problem::internal)?].concat();

    let rest = stream::try_unfold((client, AuditQuery { after: first.next, ..query }), async |(client, query)| {
        if query.after.is_none() {
            return Ok::<_, axum::BoxError>(None);
        }
        let page = client.audit_log(&query).await?;
        let rows = csv_rows(page.items.into_iter().map(audit_row))?;
        Ok(Some((rows, (client, AuditQuery { after: page.next, ..query }))))
    });
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=audit-log.csv")];
    Ok((headers, Body::from_stream(stream::iter([Ok(start)]).chain(rest))).into_response())
}

fn audit_row(entry: AuditEntry) -> [String; 10] {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    [
        entry.at.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
        entry.action,
        cell(entry.actor_name),
        cell(entry.actor),
        cell(entry.surface),
        cell(entry.task_title),
        cell(entry.task_id),
        cell(entry.run_id),
        cell(entry.text),
        baton_text::plain(&entry.detail),
    ]
}
