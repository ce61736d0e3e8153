"""A real Alertmanager on loopback."""
import json
import re

from harness import Process, free_port, scratch_directory, wait_until
from web import Receiver, fetch


class Alertmanager:
    """It notifies `receiver` of every change at once, unless it is `mute`."""

    def __init__(self, mute=False):
        self.port, self.home, self.receiver = free_port(), scratch_directory(), Receiver()
        self.url = f'http://127.0.0.1:{self.port}'
        (self.home / 'config.yml').write_text(json.dumps({
            'route': {'receiver': 'test', 'group_by': [] if mute else ['...'], 'group_wait': '0s', 'group_interval': '1s'},
            'receivers': [{'name': 'test', 'webhook_configs': [{'url': self.receiver.url}] * (not mute)}]}))

    def start(self):
        Process('prometheus-alertmanager', f'--config.file={self.home}/config.yml',
                f'--storage.path={self.home}/data', f'--web.listen-address=127.0.0.1:{self.port}',
                '--cluster.listen-address=')
        wait_until(lambda: fetch(self.port, '/-/ready')[0] == 200)
        return self

    def active(self):
        return json.loads(fetch(self.port, '/api/v2/alerts')[1])

    def received(self, status):
        """How many alerts have been posted with that status, repeats included."""
        pattern = rf'^alertmanager_alerts_received_total{{status="{status}",version="v2"}} (.+)'
        return float(re.search(pattern, fetch(self.port, '/metrics')[1], re.M)[1])

    def notified(self):
        return [alert['status'] for post in self.receiver.posts for alert in post.body['alerts']]
