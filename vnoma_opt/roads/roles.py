"""The words by which a header gives a column's role and its unit."""

import re

# Each unit's size, in metres or milliseconds, and a regular expression for its names.
_LENGTHS = {
    "metres": (1, "m|met(re|er)s?|米"),
    "feet": (0.3048, "ft|feet|foot|英尺"),
    "kilometres": (1e3, "km|kilomet(re|er)s?|公里|千米"),
    "centimetres": (0.01, "cm|centimet(re|er)s?|厘米"),
    "millimetres": (0.001, "mm|millimet(re|er)s?|毫米"),
    "miles": (1609.344, "mi|miles?"),
}
_DURATIONS = {
    "ns": (1e-6, "ns|(nsec|nano|nanosecond)s?"),
    "us": (1e-3, "[uµμ]s|(usec|micro|microsecond)s?|微秒"),
    "ms": (1, "ms|(msec|milli|millisec|millisecond)s?|毫秒"),
    "s": (1e3, "s|(sec|second)s?|秒"),
    "min": (6e4, "min|minutes?|分钟"),
    "h": (3.6e6, "h|hr|hours?|小时"),
    "days": (8.64e7, "days"),
}
_OTHERS = {"frames": (0, "frames?|帧"), "degrees": (0, "(deg|degree)s?|dd|wgs84|utc|度")}
UNIT_M = {unit: size for unit, (size, _) in _LENGTHS.items()}
UNIT_MS = {unit: size for unit, (size, _) in _DURATIONS.items()}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?=时间|经度|纬度)|(?<=时间|经度|纬度)")

# Each role's whole names, without case, punctuation or unit, and the most telling first.
# Failing those, it goes to the one column whose name has a word that is marked with *.
_AXIS = "{0} vehicle{0} pos{0} {0}pos position{0} {0}position {0}coord {0}coordinate coord{0}"
POSITION = {
    "lon": "longitude* lon* lng* long 经度*",
    "lat": "latitude* lat* 纬度*",
    "x": _AXIS.format("x") + " localx xcenter x坐标 easting 横坐标",
    "y": _AXIS.format("y") + " localy ycenter y坐标 northing 纵坐标",
    "latlon": "latlon latlng locationlatitudelontitude locationlatitudelongitude",
    "polyline": "polyline",
}
OF_TRACE = POSITION | {
    "id": "vehicleid vehid taxiid cabid carid busid truckid deviceid userid driverid trackid "
    "vehicle veh taxi cab car bus vehiclenum id* name "
    "车辆编号 车辆id 出租车编号 出租车id 车牌号 车牌号码 车牌 车号 司机id 用户id 设备号 编号",
    "date": "date day 日期",
    "time": "timestamp* datetime* time* t ts timestep globaltime 时间戳 时间* 时刻 epoch*",
    "frame": "frame frameid framenum framenumber frameno frameindex frames 帧 帧号",
    "end": "",
    "lane": "lane",
    "type": "type",
}
OF_SITES = POSITION | {
    "id": "siteid stationid rsuid bsid towerid id site station cell cellid name "
    "基站编号 基站id 站点编号 编号 基站名称 站点名称 站名 名称"
}


def unit_named(word: str) -> str | None:
    units = (_LENGTHS | _DURATIONS | _OTHERS).items()
    return next((unit for unit, (_, names) in units if re.fullmatch(names, word)), None)


def words_and_unit(name: str) -> tuple[list[str], str | None]:
    words = re.findall(r"[^\W_]+", _WORD_START.sub(" ", name).lower())
    return (words[:-1], unit) if words[1:] and (unit := unit_named(words[-1])) else (words, None)


def fitting(names: list[list[str]], role: str) -> list[int]:
    """The columns, each given by its name's words, that fit a role's names best."""
    for name in role.replace("*", "").split():
        if found := [at for at, words in enumerate(names) if "".join(words) == name]:
            return found
    return [at for at, words in enumerate(names) if any(f"{w}*" in role.split() for w in words)]
