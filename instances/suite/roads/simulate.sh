#!/bin/sh
# Simulates the suite's two traces again, into the folder given or beside this script.
# They were made with Eclipse SUMO 1.29.0: pip install eclipse-sumo==1.29.0
set -eu
out=$(cd "${1:-$(dirname "$0")}" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# Ten minutes, every 10 s, after five minutes in which the roads fill.
record() {
    sumo -n "$1.net.xml" -r "$1.rou.xml" --seed 1 --end 900 --no-step-log --no-warnings \
        --device.fcd.begin 300 --device.fcd.period 10 --fcd-output.skip-empty \
        --fcd-output.attributes x,y,speed,lane --fcd-output "$1.csv"
    gzip -9n < "$1.csv" > "$out/$1.csv.gz"
}

flow() {
    echo "<flow id='$1' $2 end='900' period='exp($3)' departLane='best' departSpeed='max'/>"
}

# A town of 5 x 5 junctions, 200 m apart, with traffic lights, crossed in every direction.
netgenerate --grid --grid.number 5 --grid.length 200 --default.lanenumber 2 \
    --default-junction-type traffic_light -o city.net.xml
{
    echo "<routes>"
    n=0
    for trip in A0A1:E3E4 E4D4:B0A0 A4B4:E1E0 E0D0:A3A4 A2B2:D2E2 E2D2:B2A2 C0C1:C3C4 C4C3:C1C0 \
        B0B1:D3D4 D4D3:B1B0 A1B1:D3E3 E1D1:B3A3; do
        flow "car$n" "from='${trip%:*}' to='${trip#*:}'" 0.025
        n=$((n + 1))
    done
    echo "</routes>"
} > city.rou.xml
record city

# 2.4 km of motorway, on which the eastbound side narrows from three lanes to two.
cat > highway.nod.xml <<XML
<nodes>
    <node id="west" x="0" y="0"/> <node id="works" x="1500" y="200"/> <node id="east" x="2400" y="0"/>
</nodes>
XML
cat > highway.edg.xml <<XML
<edges>
    <edge id="east1" from="west" to="works" numLanes="3" speed="33"/>
    <edge id="east2" from="works" to="east" numLanes="2" speed="22"/>
    <edge id="west1" from="east" to="works" numLanes="3" speed="33"/>
    <edge id="west2" from="works" to="west" numLanes="3" speed="33"/>
</edges>
XML
netconvert -n highway.nod.xml -e highway.edg.xml -o highway.net.xml
{
    echo "<routes>"
    flow eastbound "from='east1' to='east2'" 0.25
    flow westbound "from='west1' to='west2'" 0.15
    echo "</routes>"
} > highway.rou.xml
record highway
