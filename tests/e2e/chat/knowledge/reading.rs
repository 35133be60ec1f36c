//! A folder's files, as people save them and as they change.

use baton_testkit::{chat::Platform, pdf};
use serde_json::json;

use super::{admin, comes_to_find, search, with_documents};
use crate::chat::scene::{ECHO, has};

#[tokio::test]
async fn each_kind_of_file_is_found_with_its_title_and_its_link() {
    let scene = with_documents(Platform::Telegram, ECHO).await;
    let utf16 = Vec::from_iter("\u{FEFF}Walruses need ice.\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    (scene.project)
        .write("docs/guide.mdx", "\u{FEFF}---\r\ntitle: Guide\r\n---\r\nimport Tabs from 'tabs'\r\n\r\n## Otters\r\n\r\nOtters hold hands.\r\n")
        .write("docs/page.html", "<title>Birds</title><nav>Menu</nav><h2 id=\"p\">Puffins</h2><p>Puffins dig &amp; dive.</p><script>spy()</script>")
        .write("docs/Arctic notes.txt", utf16)
        .write("docs/manual.pdf", pdf::with_pages(&["First page", "Narwhals have one tusk"]))
        .write("docs/退款.md", "# 退款\n\n退款会在三天内到账。");
    let server = scene.serve().await;
    let api = admin(&scene, &server).await;
    for (question, title, text, url) in [
        ("otter", "Guide › Otters", "Otters hold hands.", "guide#otters"),
        ("puffins", "Birds › Puffins", "Puffins dig & dive.", "page.html#p"),
        ("WALRUS", "Arctic notes", "Walruses need ice.", "Arctic%20notes.txt"),
        ("narwhal tusk", "manual", "Narwhals have one tusk", "manual.pdf#page=2"),
        ("几天到账？", "退款", "退款会在三天内到账。", "%E9%80%80%E6%AC%BE"),
    ] {
        let best = search(&api, question).await.remove(0);
        assert_eq!((&best["text"], &best["url"]), (&json!(text), &json!(format!("https://help.test/{url}"))));
        has(best["title"].as_str().unwrap(), title);
    }
    has(&scene.project.run(&["search", "docs", "otters"]).await.stdout, "1. Guide › Otters");
}

#[tokio::test]
async fn changes_count_while_it_serves_and_what_is_hidden_or_broken_is_left_out() {
    let scene = with_documents(Platform::Telegram, ECHO).await;
    let project = scene
        .project
        .write("docs/.drafts/plan.md", "Quokka")
        .write("private.md", "Quokka")
        .write("docs/cut.pdf", "%PDF-1.4");
    std::os::unix::fs::symlink("../private.md", project.path().join("docs/linked.md")).unwrap();
    let server = scene.serve().await;
    let api = admin(&scene, &server).await;
    comes_to_find(&api, "quokka", None).await;
    assert_eq!(api.get("/api/v1/problems").await.expect(200)["knowledge"][0]["source"], "cut.pdf");
    has(&project.run(&["doctor"]).await.stdout, "cut.pdf is left out");

    project.write("docs/new.md", "Quokka");
    comes_to_find(&api, "quokka", Some("new.md")).await;
    project.write("docs/new.md", "Wombat");
    comes_to_find(&api, "quokka", None).await;
    std::fs::remove_file(project.path().join("docs/new.md")).unwrap();
    comes_to_find(&api, "wombat", None).await;
}
