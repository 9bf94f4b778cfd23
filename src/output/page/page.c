#include "output/page/page.h"

#include "analysis/quality.h"
#include "base/escape.h"
#include "output/info.h"

DECLARE_ASSET(page_css);

static void put_head(struct buf *out, const struct page *page, struct bytes origin)
{
	buf_printf(out,
		   "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		   "base-uri 'none'; form-action 'none'; style-src 'sha256-%s'; script-src",
		   asset_page_css_sha256);
	for (size_t i = 0; page->scripts[i].text; i++)
		buf_printf(out, " 'sha256-%s'", page->scripts[i].sha256);
	buf_puts(out,
		 "\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
	buf_printf(out, "<title>%s: ", page->title);
	escape_markup(out, origin);
	buf_printf(out, "</title>\n<style>%s</style>\n</head>\n", asset_page_css);
}

static void put_notes(struct buf *out, const string_list *notes, uint32_t kind)
{
	vec_each(note, notes) {
		if (kind == ALL_KINDS)
			buf_puts(out, "<li>");
		else
			buf_printf(out, "<li data-event=\"%u\">", kind);
		escape_markup(out, bytes_of_string(*note));
		buf_puts(out, "</li>\n");
	}
}

static void put_notes_by_kind(struct buf *out, struct session *session)
{
	SCOPED_FREE string_list *by_kind = xcalloc(session_kinds(session)->count, sizeof(*by_kind));
	SCOPED_STRING_LIST shared = {0};

	quality_describe_by_kind(session, &shared, by_kind);
	put_notes(out, &shared, ALL_KINDS);
	for (uint32_t kind = 0; kind < session_kinds(session)->count; kind++) {
		put_notes(out, &by_kind[kind], kind);
		string_list_free(&by_kind[kind]);
	}
}

static void put_quality(struct buf *out, const struct page *page)
{
	SCOPED_STRING_LIST notes = {0};
	SCOPED_BUF items = {0};

	if (page->shows_one_kind)
		put_notes_by_kind(&items, page->session);
	else
		quality_describe(page->session, &notes);
	put_notes(&items, &notes, ALL_KINDS);
	if (page->notes)
		put_notes(&items, page->notes, ALL_KINDS);
	if (!items.size)
		return;
	buf_puts(out,
		 "<details id=\"quality\" open><summary>What this page lacks</summary>\n<ul>\n");
	buf_put_bytes(out, buf_bytes(&items));
	buf_puts(out, "</ul></details>\n");
}

/* In JSON a '<' can only be in a string. Without any, nothing can end the element early. */
void page_put_data(struct sink *sink, struct buf *json)
{
	for (size_t i = 0; i < json->size; i++)
		if (json->data[i] == '<')
			buf_puts(&sink->buf, "\\u003c");
		else
			buf_putc(&sink->buf, json->data[i]);
	json->size = 0;
	sink_commit(sink);
}

void page_begin(const struct page *page, struct sink *sink)
{
	struct buf *out = &sink->buf;
	SCOPED_BUF origin = {0};

	info_put_origin(&origin, page->session);
	put_head(out, page, buf_bytes(&origin));
	buf_printf(out, "<body>\n<header><h1><b>sonde</b> %s</h1><p>", page->title);
	escape_markup(out, buf_bytes(&origin));
	buf_puts(out, "</p></header>\n");
	put_quality(out, page);
	buf_puts(out, "<main><noscript>This page needs JavaScript.</noscript></main>\n");
	buf_puts(out, "<script id=\"data\" type=\"application/json\">");
}

void page_end(const struct page *page, struct sink *sink)
{
	buf_puts(&sink->buf, "</script>\n");
	for (size_t i = 0; page->scripts[i].text; i++)
		buf_printf(&sink->buf, "<script>%s</script>\n", page->scripts[i].text);
	buf_puts(&sink->buf, "</body>\n</html>\n");
}
