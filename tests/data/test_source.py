"""Small tables in older encodings: Western ones as ever, and nearly all those of other scripts."""

import random
import subprocess
import sys

import pytest

from backprop_tui.data.tables import read_table
from backprop_tui.errors import InputError
from tests.cli.calling import answer, call

WESTERN = [
    "Größe Höhe Länge Köln München Zürich groß süß grün Bonn",
    "âge durée catégorie été élevé Orléans Besançon thé café crème",
    "año tamaño región pequeño Málaga León sí niño preço não maçã pão",
    "år längd Malmö Umeå röd blå Tromsø Århus",
    "°C µg/m³ £ € m² ±err café naïve don’t a–b",
    "Søren Zoë François Núñez Åsa Gaëlle João Weiß Óscar Niccolò Hélène Æbelø Iñaki",
]
RUSSIAN = "рост вес возраст город цена Москва Омск да нет высокий кошка"
JAPANESE = "身長 体重 年齢 価格 種類 サイズ 東京 大阪 はい いいえ ねこ りんご バナナ"
OTHERS = {
    "cp1251": RUSSIAN,
    "koi8-r": RUSSIAN,
    "cp866": RUSSIAN,
    "cp1253": "ύψος βάρος ηλικία πόλη τιμή Αθήνα ναι όχι μικρό γάτα",
    "cp1255": "גובה משקל גיל עיר מחיר חיפה כן לא קטן חתול",
    "cp1256": "الطول الوزن العمر السعر القاهرة نعم لا صغير قطة",
    "cp874": "ความสูง น้ำหนัก อายุ เมือง ราคา ภูเก็ต ใช่ แมว",
    "cp932": JAPANESE,
    "euc_jp": JAPANESE,
    "gbk": "身高 体重 年龄 城市 价格 北京 上海 是 否 苹果 合格",
    "cp950": "身高 體重 年齡 城市 價格 台北 高雄 是 否 蘋果 合格",
    "cp949": "키 몸무게 나이 도시 가격 서울 부산 예 아니오 사과",
}


def read_right(path, words, encoding, seed):
    """A table with two to six of `words`, as names and labels. Whether it is read as written."""
    chance = random.Random(seed)
    name, *labels = chance.sample(words.split(), chance.randint(2, 6))
    cells = labels + chance.choices(labels, k=chance.choice([0, 30]))
    rows = "".join(f"{chance.uniform(0, 200):.1f},{cell}\r\n" for cell in cells)
    path.write_bytes(f"x,{name}\r\n{rows}".encode(encoding))
    try:
        table = read_table(path)
    except InputError as error:
        assert "CSV UTF-8" in str(error)
        return False
    assert path.read_bytes().isascii() or "is not UTF-8, and was read as" in table.notes[0]
    return table.names == ("x", name) and list(table.texts(name)) == cells


@pytest.mark.parametrize("words", WESTERN)
def test_every_short_western_table_is_read_right(tmp_path, words):
    assert all(read_right(tmp_path / "t.csv", words, "cp1252", seed) for seed in range(20))


def test_other_scripts_are_read_right_or_the_guess_is_named(tmp_path):
    right = {
        encoding: sum(read_right(tmp_path / "t.csv", words, encoding, seed) for seed in range(10))
        for encoding, words in OTHERS.items()
    }
    assert min(right.values()) >= 7 and sum(right.values()) >= 110, right


def test_a_wrong_guess_shows_a_word_that_gives_it_away(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("x,miasto\n1,Gdańsk\n".encode("cp1250"))
    assert 'Windows-1252, which gives "Gdañsk"' in read_table(path).notes[0]


@pytest.mark.parametrize(("rules", "read_as"), [(3, "cp1251"), (2, "cp1252")])
def test_a_model_answers_in_the_labels_that_its_rules_read(tmp_path, rules, read_as):
    rows = "".join(f"{k},{'высокий' if k > 9 else 'низкий'}\n" for k in range(20))
    (table := tmp_path / "t.csv").write_bytes(f"рост,kind\n{rows}".encode("cp1251"))
    saved = str(tmp_path / "run.toml")
    options = [f"--data={table}", "--target=kind", f"--set=data.rules={rules}", "--steps=100"]
    assert call(["run", *options, "--save", saved]).exit_code == 0
    found = answer(["predict", saved, "--rows", str(table)])["predictions"]
    meant = [word.encode("cp1251").decode(read_as) for word in ("низкий", "высокий")]
    assert [found[0], found[-1]] == meant


def test_utf_8_loads_no_models_of_languages(tmp_path):
    (path := tmp_path / "t.csv").write_text("Größe\n1\n", "utf-8")
    code = (
        "import sys, pathlib; from backprop_tui.data.tables import read_table;"
        "read_table(pathlib.Path(sys.argv[1])); assert 'chardet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("mark", [b"\xff\xfe", b"\xfe\xff"])
def test_a_byte_order_mark_inside_a_table_says_nothing_of_its_encoding(tmp_path, mark):
    (path := tmp_path / "t.csv").write_bytes(b"x,note\n1,a\n2," + mark + b"\xef\xbb\n3,bc\n")
    assert read_table(path).numbers("x").tolist() == [1, 2, 3]
