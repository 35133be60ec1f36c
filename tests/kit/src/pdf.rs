//! PDF files, written from scratch.

/// A page for each text, in which each line is a line. An empty text makes a page with only a drawing, like a scan.
pub fn with_pages(pages: &[impl AsRef<str>]) -> Vec<u8> {
    let draw = |text: &str| match text {
        "" => "0 0 100 100 re f".to_owned(),
        text => format!(
            "BT /F1 11 Tf 14 TL 72 770 Td {} ET",
            String::from_iter(text.lines().map(|it| format!("({it}) Tj T* ")))
        ),
    };
    document(&Vec::from_iter(pages.iter().map(|text| draw(text.as_ref()))))
}

/// Its page draws a form that draws itself.
pub fn endless() -> Vec<u8> {
    document(&["/Again Do".to_owned()])
}

fn document(contents: &[String]) -> Vec<u8> {
    let resources = "/Resources << /Font << /F1 3 0 R >> /XObject << /Again 4 0 R >> >>";
    let stream =
        |about: &str, content: &str| format!("<< {about} /Length {} >>\nstream\n{content}\nendstream", content.len());
    let kids = String::from_iter((0..contents.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)));
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", contents.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".to_owned(),
        stream(&format!("/Type /XObject /Subtype /Form /BBox [0 0 1 1] {resources}"), "/Again Do"),
    ];
    for content in contents {
        let next = objects.len() + 2;
        objects
            .push(format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] {resources} /Contents {next} 0 R >>"));
        objects.push(stream("", content));
    }
    let (mut file, mut table, size) = ("%PDF-1.4\n".to_owned(), String::new(), objects.len() + 1);
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}").into_bytes()
}
