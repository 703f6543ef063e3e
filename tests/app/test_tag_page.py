"""The Tag page in a real browser, and the app over HTTP, with the shipped models."""

import json

import httpx
import pytest
from gradio_client import Client
from playwright.sync_api import expect

from accessibility import assert_accessible
from helpers import ROOT, downloaded

pytestmark = pytest.mark.slow

READ_CANVAS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return Array.from({ length: canvas.width ** 2 }, (_, cell) => data[4 * cell + 3] > 0);
}"""


@pytest.fixture
def open_tag_page(open_page):
    def open_rendered_page(locale="en-GB", width=1280):
        page = open_page("tag", locale, width)
        expect(page.locator(".network[data-drawn]")).to_be_visible()
        return page

    return open_rendered_page


def submit_text(page, text):
    page.locator("#text").fill(text)
    page.locator("#go").click()
    expect(page.locator(".tagged")).to_contain_text(text[-2:])


def get_entities(page):
    return page.locator(".tagged .entity").evaluate_all("marks => marks.map(mark => JSON.parse(mark.dataset.span))")


def expect_label(page, label):
    expect(page.locator(".tagged .entity .label")).to_contain_text([label] if label else [])
    expect(page.locator(".tagged .entity")).to_have_count(1 if label else 0)


@pytest.mark.browser
def test_the_first_example_shows_the_effect_of_a_fact(open_tag_page):
    page = open_tag_page()
    assert get_entities(page) == [[0, 3, "ORG"]]
    expect(page.locator(".effect")).to_contain_text("足球俱乐部")
    expect(page.locator(".effect")).to_contain_text("with this fact")
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#go")).to_have_text("识别")
    page.reload()
    expect(page.locator(".tree h2")).to_have_text("句子树")


@pytest.mark.browser
def test_a_cascade_reports_whether_the_full_model_ran(open_tag_page):
    page = open_tag_page()
    expect(page.locator("[name=full]")).to_have_count(0)
    page.locator("select[name=model]").select_option("general-fast")
    expect(page.locator("[name=full]")).to_have_count(1)
    submit_text(page, "今天天气很好")
    expect(page.locator(".refinement")).to_contain_text("the full model did not run")
    page.get_by_role("button", name="Use the full model throughout").click()
    expect(page.locator(".refinement")).to_have_count(0)
    page.reload()
    expect(page.locator("[name=full]")).to_be_checked()


@pytest.mark.browser
def test_entities_tree_and_mask_are_the_models_real_input(open_tag_page, registry):
    page, text = open_tag_page(), "𠮷 李明从杭州来到鹅厂上班"
    encoder, encoder_inputs = registry.get_tagger("general-kgner").backend.loaded_models[-1].encoder, []
    with (
        encoder.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: encoder_inputs.append(inputs[0])),
        encoder.register_forward_pre_hook(
            lambda _, __, inputs: encoder_inputs.extend([inputs["position_ids"], inputs["attend"].args[0][0].mask]),
            with_kwargs=True,
        ),
    ):
        submit_text(page, text)
    ids, positions, mask = (batch[0] for batch in encoder_inputs[:3])  # later calls run without the facts
    positions = positions[: len(ids)]  # the rest is padding
    tagger = registry.get_tagger("general-kgner")
    assert get_entities(page) == [[span.start, span.end, span.label] for span in tagger.tag(text).entities]
    assert [5, 7, "LOC"] in get_entities(page)

    def get_token_ids(tokens):
        vocabulary = tagger.backend.loaded_models[-1].collator.vocabulary
        return [vocabulary.get(f"[{token}]" if len(token) > 1 else token, vocabulary["[UNK]"]) for token in tokens]

    for axis in ("top", "left"):
        assert get_token_ids(page.locator(f".axis.{axis} b").all_text_contents()) == ids.tolist()
        assert list(map(int, page.locator(f".axis.{axis} i").all_text_contents())) == positions.tolist()
    assert page.locator(".cells canvas").evaluate(READ_CANVAS) == (mask == 0).flatten().tolist()
    assert (mask != 0).any()

    expect(page.locator(".network[data-drawn] canvas")).to_be_visible()
    nodes = page.locator(".network").evaluate("box => box.view.nodes")
    assert sum(len(node["tokens"]) for node in nodes) == len(ids) - 2
    for node in nodes:
        assert get_token_ids(node["label"]) == ids[node["tokens"]].tolist()
        if "parent" in node:
            assert mask[0, node["id"], node["parent"]] == 0


@pytest.mark.browser
def test_hovering_in_any_view_highlights_all_three(open_tag_page):
    page = open_tag_page()

    def expect_highlighted(text, axis, nodes):
        expect(page.locator(".tagged .highlighted")).to_have_text(list(text))
        expect(page.locator(".axis.top .highlighted b")).to_have_text(list(axis))
        expect(page.locator(".network")).to_have_attribute("data-highlighted", nodes)

    page.locator('.tagged [data-token="4"]').hover()
    expect_highlighted("二", "二", "4")
    tail = page.locator(".network").evaluate("box => box.view.nodes.at(-1)")
    page.locator(".network canvas").hover(position={"x": tail["x"], "y": tail["y"]})
    expect_highlighted("老妇人", "老妇人类别足球俱乐部", "1,2,3,14,16")
    cell = page.locator(".cells").bounding_box()["width"] / 21
    page.locator(".cells").hover(position={"x": 5.5 * cell, "y": 16.5 * cell})
    expect_highlighted("月", "月足", "5,16")
    expect(page.locator(".mask output")).to_contain_text("hidden")


@pytest.mark.browser
def test_a_fact_is_disabled_added_and_edited(open_tag_page):
    page = open_tag_page()
    page.locator(".facts .switch").click()
    expect_label(page, None)
    expect(page.locator(".change .removed")).to_contain_text("老妇人")
    submit_text(page, "我刚看到蒲公英的消息")
    for name, value in {"head": "蒲公英", "relation": "类别", "tail": "歌手"}.items():
        page.locator(f".facts .add-form [name={name}]").fill(value)
    page.keyboard.press("Enter")
    expect_label(page, "PER")
    expect(page.locator(".tagged .entity.new")).to_be_visible()
    assert_accessible(page)
    page.locator(".rows [name=tail]").first.fill("小镇")
    page.keyboard.press("Enter")
    expect_label(page, "LOC")
    expect(open_tag_page().locator(".rows [name=head]")).to_have_count(1)  # another browser has its own state


@pytest.mark.browser
def test_disabling_the_mask_makes_every_cell_visible(open_tag_page):
    page = open_tag_page()
    page.locator(".settings > summary").click()
    page.locator("[name=mask]").uncheck()
    expect(page.locator(".change")).to_be_visible()
    assert all(page.locator(".cells canvas").evaluate(READ_CANVAS))


@pytest.mark.browser
def test_fusion_shows_its_search_and_shades_what_was_attended_to(open_tag_page):
    page = open_tag_page()
    page.get_by_role("button", name="懂王").click()
    expect(page.locator(".query")).to_contain_text("懂王")
    expect_label(page, "PER")
    expect(page.locator(".passage .bm25").first).to_contain_text("BM25")
    page.locator(".tagged .entity").hover()
    weights = page.locator("[data-attention-index]").evaluate_all(
        "all => all.map(c => [+c.style.getPropertyValue('--weight'), c.textContent])"
    )
    assert max(weights)[1] in "懂王"
    page.locator(".settings > summary").click()
    page.locator("[name=k]").fill("1")
    expect(page.locator(".passage")).to_have_count(1)
    expect(page.locator(".dropped li")).to_have_count(2)
    for row_count in (2, 3, 3):  # the next passage takes the place of one that is switched off
        page.locator(".passages .switch:checked").click()
        expect(page.locator(".passages .row .passage")).to_have_count(row_count)
    expect(page.locator(".explanation")).to_contain_text("All evidence is off")


@pytest.mark.browser
def test_uploaded_sources_and_the_notices_for_missing_evidence(open_tag_page, tmp_path):
    page = open_tag_page()
    submit_text(page, "今天真热")
    expect(page.locator(".explanation")).to_contain_text("No facts matched")
    (tmp_path / "mine.csv").write_text("星澜社,类别,乐队\n只有,两列\n", encoding="gbk")
    page.locator(".settings > summary").click()
    page.locator(".settings [type=file]").set_input_files(tmp_path / "mine.csv")
    expect(page.locator(".summary")).to_contain_text("mine.csv:2")
    submit_text(page, "他加入了星澜社")
    expect(page.locator(".rows [name=tail]")).to_have_value("乐队")
    page.get_by_role("button", name="Built-in search").click()
    expect(page.locator(".query")).to_be_visible()
    (tmp_path / "blank.txt").write_text("\n")
    page.locator(".settings [type=file]").set_input_files(tmp_path / "blank.txt")
    expect(page.locator(".explanation")).to_contain_text("Nothing was retrieved")


@pytest.mark.browser
def test_markup_in_text_and_evidence_stays_text(open_tag_page):
    page, markup = open_tag_page(), '<img src=x onerror="document.title=1">${1+1}`{{a}}</script>'
    submit_text(page, f"{markup}山山")
    expect(page.locator(".tagged")).to_contain_text("${1+1}`{{a}}</script>")
    for name, value in {"head": "山山", "tail": markup}.items():
        page.locator(f".facts .add-form [name={name}]").fill(value)
    page.keyboard.press("Enter")
    expect(page.locator(".rows [name=tail]").last).to_have_value(markup)
    assert (page.title(), page.locator("#tag-page img").count()) == ("kgner", 0)


@pytest.mark.browser
def test_a_phone_shows_no_small_text_and_no_truncated_name(open_tag_page):
    page = open_tag_page(width=375)
    submit_text(page, "他在中华人民共和国教育部工作")
    add_fact(page, "中华人民共和国教育部", "中央政府的组成部门")
    expect(page.locator(".rows [name=tail]").first).to_have_value("中央政府的组成部门")
    font_sizes = page.locator("#tag-page *:visible").evaluate_all(
        "nodes => nodes.map((node) => parseFloat(getComputedStyle(node).fontSize))"
    )
    overflows = page.locator(".rows [name]").evaluate_all("nodes => nodes.map((n) => n.scrollWidth - n.clientWidth)")
    assert min(font_sizes) >= 12 and max(overflows) <= 1
    assert page.locator(".facts").bounding_box()["y"] < page.locator(".mask").bounding_box()["y"]


@pytest.mark.browser
def test_a_long_text_at_phone_width_shows_one_window_at_a_time(open_tag_page):
    page = open_tag_page("zh-CN", width=375)
    submit_text(page, "李明在杭州工作。" * 25 + "山" * 300 + "\n王芳去了成都玩耍")
    expect(page.locator(".pager")).to_contain_text("第 1 段，共 4 段")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator(".axis.top .tick").first.bounding_box()["width"] >= 16
    page.locator(".tagged .window").last.click()
    expect(page.locator(".pager")).to_contain_text("第 4 段")
    expect(page.locator(".axis.top b").nth(1)).to_have_text("王")


def add_fact(page, head, tail):
    page.locator(".facts .add-form [name=head]").fill(head)
    page.locator(".facts .add-form [name=tail]").fill(tail)
    page.locator(".facts .add-form").get_by_role("button", name="Add").click()


def wait_until_idle(page):
    expect(page.locator("#tag-page [aria-busy=false]")).to_be_attached()


def delay_requests(page):
    """Delay the page's requests until the returned function is called."""
    page.evaluate("""() => {
      const [originalFetch, gate] = [window.fetch, new Promise((resolve) => (window.release = resolve))];
      window.fetch = (...request) => gate.then(() => originalFetch(...request));
    }""")
    return lambda: page.evaluate("release()")


@pytest.mark.browser
def test_state_survives_a_reload_a_network_failure_and_an_example(open_tag_page, tmp_path):
    page = open_tag_page()
    (tmp_path / "mine.csv").write_text("星澜社,类别,乐队\n", encoding="utf-8")
    page.locator(".settings > summary").click()
    page.locator(".settings [type=file]").set_input_files(tmp_path / "mine.csv")
    page.locator("[name=positions]").uncheck()
    wait_until_idle(page)
    page.route("**/kgner/call", lambda route: route.abort())
    page.locator("#text").fill("蒲公英加入了星澜社")
    add_fact(page, "蒲公英", "歌手")
    expect(page.locator(".message.problem")).to_contain_text("did not answer")
    page.locator(".facts .add-form [name=relation]").fill("半个")
    page.reload()
    page.unroute("**/kgner/call")

    def expect_restored_state():
        expect(page.locator("#text")).to_have_value("蒲公英加入了星澜社")
        expect(page.locator(".rows [name=tail]").first).to_have_value("歌手")
        expect(page.locator(".rows [name=tail]").last).to_have_value("乐队")
        expect(page.locator("[name=positions]")).not_to_be_checked()
        expect(page.locator(".facts .add-form [name=relation]")).to_have_value("半个")

    expect_restored_state()
    page.get_by_role("button", name="Nicknames").click()
    expect(page.locator(".tagged")).to_contain_text("鹅厂")
    page.get_by_role("link", name="Files").click()
    expect(page.locator(".uploads .name")).to_have_text(["mine.csv"])
    page.go_back()
    page.get_by_role("button", name="蒲公英加入了星澜社").click()
    expect_restored_state()


@pytest.mark.browser
def test_rapid_actions_are_all_applied_in_order(open_tag_page):
    page = open_tag_page()
    submit_text(page, "懂王从鹅厂搬到魔都")
    switches = page.locator(".facts .switch")
    expect(switches).to_have_count(3)
    release = delay_requests(page)
    for index in range(3):
        switches.nth(index).click()
    release()
    expect(page.locator(".facts .row.disabled")).to_have_count(3)
    page.get_by_role("button", name="Undo all edits").click()
    expect(page.locator(".facts .switch:checked")).to_have_count(3)
    for _ in range(2):
        add_fact(page, "搬到", "小镇")
        expect(switches).to_have_count(4)
        page.get_by_role("button", name="Delete").dblclick()
        expect(switches).to_have_count(3)
    release = delay_requests(page)
    page.locator("#text").fill("李明在杭州工作。" * 150)
    page.get_by_role("button", name="The Old Lady").click()
    release()
    wait_until_idle(page)
    assert get_entities(page) == [[0, 3, "ORG"]]


@pytest.mark.browser
def test_an_error_appears_beside_its_control(open_tag_page, tmp_path):
    page = open_tag_page("zh-CN")
    page.locator(".facts .add-form [name=head]").fill("老妇人")
    page.keyboard.press("Enter")
    expect(page.locator(".add-form + .message.problem")).to_be_in_viewport()
    expect(page.locator(".message.problem")).to_contain_text("请两项都填写")
    expect(page.locator(".facts .add-form [name=head]")).to_have_value("老妇人")
    (tmp_path / "bad.csv").write_text('"没有,结束\n', encoding="utf-8")
    page.locator(".settings > summary").click()
    page.locator(".settings [type=file]").set_input_files(tmp_path / "bad.csv")
    error_message = page.locator(".settings .message.problem p")
    expect(error_message).to_be_in_viewport()
    expect(error_message).to_contain_text("bad.csv:1：带引号的单元格没有闭合。请补上引号")


@pytest.mark.browser
def test_a_dropped_list_is_edited_and_a_table_row_opens_its_mention(open_page):
    page = open_page("tag?model=dictionary&graph=none&text=今天真热%0A他吃了布洛芬%0A她吃了芬必得")
    data_transfer = page.evaluate_handle("""() => {
      const files = new DataTransfer();
      files.items.add(new File(["布洛芬,药物\\n芬必,药物\\n"], "drugs.csv"));
      return files;
    }""")
    page.locator(".label-controls").dispatch_event("drop", {"dataTransfer": data_transfer})
    expect(page.locator("[name=labels]")).to_have_value("药物")
    page.locator(".terms [type=search]").fill("芬必")
    expect(page.locator(".term-rows .row")).to_have_count(1)
    page.locator(".term-rows [name=head]").fill("芬必得")
    page.keyboard.press("Enter")
    expect(page.locator(".entities .name")).to_have_text(["布洛芬", "芬必得"])
    page.locator(".entities .name").first.click()
    page.get_by_role("button", name="Merge").click()
    page.locator(".mentions li button", has_text="她吃了芬必得").last.click()
    expect(page.locator(".window.current .entity.selected")).to_contain_text("芬必得")
    page.reload()
    csv_path = downloaded(page, page.get_by_role("button", name="Download CSV"))
    assert "布洛芬,药物,芬必得,2" in csv_path.read_text(encoding="utf-8")


def test_the_tag_endpoint(url):
    client = Client(url, verbose=False, analytics_enabled=False)
    (entity,) = client.predict("我在杭州", "general-bert", api_name="/tag")["entities"]
    assert entity == {"start": 2, "end": 4, "label": "LOC", "text": "杭州", "score": pytest.approx(1, abs=0.1)}
    with pytest.raises(Exception, match="there is no model"):
        client.predict("我在杭州", str(ROOT / "checkpoints" / "general-bert"), api_name="/tag")
    endpoint = f"{url}gradio_api/call/tag"
    event = httpx.post(endpoint, json={"data": ["武汉下雨了", "general-kgner"]}).json()["event_id"]
    (record,) = json.loads(httpx.get(f"{endpoint}/{event}", timeout=60).text.rpartition("data: ")[2])
    assert record["entities"][0]["text"] == "武汉"
    assert url.startswith("http://127.0.0.1:")
