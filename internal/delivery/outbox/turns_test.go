package outbox

import (
	"fmt"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/publish"
)

func TestTurnsThatAreStuckLeaveRoomAndStayWithinTheBound(t *testing.T) {
	all := newTurns()
	var held size
	for n := range 10 {
		room := all.room()
		if room.rows <= 0 || room.bytes <= 0 {
			t.Fatalf("beside %d stuck turns, a round has room for %+v", n, room)
		}
		all.running[fmt.Sprint(n)] = &turn{events: make([]publish.Event, room.rows), bytes: room.bytes}
		held = size{held.rows + room.rows, held.bytes + room.bytes}
	}
	if held.rows > rowsInHand || held.bytes > bytesInHand {
		t.Errorf("the turns hold %+v", held)
	}
}
