release: bin/waybill migrate
web: bin/waybill web
worker: bin/waybill worker
